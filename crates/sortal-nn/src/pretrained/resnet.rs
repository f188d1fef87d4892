//! ResNet (He et al., 2016, "Deep residual learning for image recognition"), with each batch
//! normalisation folded into its convolution.

use serde_json::Value;
use sortal_core::Result;

use super::unsupported;
use super::weights::Weights;
use crate::layers::{Activation, Convolution, Layer, MaxPool, MeanPool, Residual, Window};

const BATCH_NORM_EPSILON: f32 = 1e-5;

/// Which library named the tensors.
#[derive(Clone, Copy)]
pub enum Naming {
    Timm,
    Transformers,
}

#[derive(Clone, Copy)]
enum Place {
    Stem,
    Body { stage: usize, block: usize, step: usize },
    Shortcut { stage: usize, block: usize },
}

impl Naming {
    /// The names of a convolution and of its normalisation.
    fn at(self, place: Place) -> [String; 2] {
        let pair = |prefix: String, names: [&str; 2]| names.map(|name| format!("{prefix}{name}"));
        let both = ["convolution", "normalization"];
        match (self, place) {
            (Self::Timm, Place::Stem) => pair(String::new(), ["conv1", "bn1"]),
            (Self::Timm, Place::Body { stage, block, step }) => {
                ["conv", "bn"].map(|kind| format!("layer{}.{block}.{kind}{}", stage + 1, step + 1))
            }
            (Self::Timm, Place::Shortcut { stage, block }) => {
                pair(format!("layer{}.{block}.downsample.", stage + 1), ["0", "1"])
            }
            (Self::Transformers, Place::Stem) => pair("embedder.embedder.".into(), both),
            (Self::Transformers, Place::Body { stage, block, step }) => {
                pair(format!("encoder.stages.{stage}.layers.{block}.layer.{step}."), both)
            }
            (Self::Transformers, Place::Shortcut { stage, block }) => {
                pair(format!("encoder.stages.{stage}.layers.{block}.shortcut."), both)
            }
        }
    }
}

struct Builder<'a> {
    weights: &'a Weights<'a>,
    naming: Naming,
    /// Whether a bottleneck block strides in its first convolution, not in its 3×3 one.
    strides_early: bool,
}

pub fn layers(weights: &Weights, config: &Value, naming: Naming) -> Result<Vec<Layer>> {
    if config["hidden_act"].as_str().is_some_and(|name| name != "relu") || config.get("model_args").is_some() {
        return Err(unsupported("this variant of ResNet"));
    }
    let builder = Builder { weights, naming, strides_early: config["downsample_in_bottleneck"] == true };
    let mut layers = vec![
        builder.convolution(Place::Stem, 2, Activation::Relu)?,
        Layer::MaxPool(MaxPool { window: Window { size: 3, stride: 2, padding: 1 } }),
    ];
    let exists = |stage: usize, block: usize| builder.has(Place::Body { stage, block, step: 0 });
    for stage in (0..).take_while(|&stage| exists(stage, 0)) {
        let halves = stage > 0 || config["downsample_in_first_stage"] == true;
        for block in (0..).take_while(|&block| exists(stage, block)) {
            layers.push(builder.block(stage, block, if halves && block == 0 { 2 } else { 1 })?);
        }
    }
    layers.push(Layer::MeanPool(MeanPool {}));
    Ok(layers)
}

impl Builder<'_> {
    fn has(&self, place: Place) -> bool {
        self.weights.has(&format!("{}.weight", self.naming.at(place)[0]))
    }

    fn block(&self, stage: usize, block: usize, stride: usize) -> Result<Layer> {
        let steps = (0..).take_while(|&step| self.has(Place::Body { stage, block, step })).count();
        let striding_step = usize::from(steps == 3 && !self.strides_early);
        let body = (0..steps).map(|step| {
            let activation = if step + 1 < steps { Activation::Relu } else { Activation::Identity };
            self.convolution(
                Place::Body { stage, block, step },
                if step == striding_step { stride } else { 1 },
                activation,
            )
        });
        let shortcut = Some(Place::Shortcut { stage, block }).filter(|&place| self.has(place));
        let shortcut = shortcut.into_iter().map(|place| self.convolution(place, stride, Activation::Identity));
        Ok(Layer::Residual(Residual {
            body: body.collect::<Result<_>>()?,
            shortcut: shortcut.collect::<Result<_>>()?,
            activation: Activation::Relu,
        }))
    }

    fn convolution(&self, place: Place, stride: usize, activation: Activation) -> Result<Layer> {
        let [convolution, norm] = self.naming.at(place);
        let (affine, size) = self.weights.convolution(&convolution)?;
        let outputs = affine.bias.len();
        let part = |name: &str| self.weights.vector(&format!("{norm}.{name}"), outputs);
        let scale = part("weight")?;
        let shift = part("bias")?;
        let mean = part("running_mean")?;
        let variance = part("running_var")?;
        let factors: Vec<f32> = (0..outputs).map(|i| scale[i] / (variance[i] + BATCH_NORM_EPSILON).sqrt()).collect();
        let mut affine = affine.scaled(&factors);
        (0..outputs).for_each(|i| affine.bias[i] += shift[i] - mean[i] * factors[i]);
        let window = Window { size, stride, padding: size / 2 };
        Ok(Layer::Convolution(Convolution::new(window, affine.then(activation))))
    }
}
