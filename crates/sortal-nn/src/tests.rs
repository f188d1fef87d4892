//! Every layer's backward pass against finite differences, and the GPU against the CPU.

use std::ops::Range;

use sortal_core::archive::{self, Archive};
use sortal_core::kernels::{dot, squared_distance};
use sortal_core::{Context, Device, Result, Rng, Tensor, normal};

use crate::architectures::{Cnn, Mlp, Vit};
use crate::layers::Activation::*;
use crate::layers::*;
use crate::training::{Dataset, Method, Step, TrainingState};
use crate::{Attack, Network, Norm, Session, rewrite};

const COUNT: usize = 3;
const ROWS: [usize; COUNT] = [0, 1, 2];
const NOISE: Noise = Noise { seed: 5, first: 0 };

fn draws(len: usize, rng: &mut Rng) -> Vec<f32> {
    (0..len).map(|_| normal(rng)).collect()
}

/// Between them they have every kind of layer and activation.
fn networks() -> Vec<(&'static str, Network)> {
    let rng = &mut Context::default().rng("networks");
    let picture =
        |height, width| Network::standardising(Shape { height, width, channels: 2 }, vec![0.1, -0.2], vec![0.8, 1.3]);
    let mlp = |activation| Mlp { hidden: &[19, 5], activation, dropout: 0.3 };
    let row = || Network::identity(Shape::sequence(1, 7));
    let cnn = |normalises, averages| Cnn { channels: &[16, 6], normalises, averages, activation: Tanh };
    let mut convolution = |size: usize, stride, inputs: usize, outputs: usize, activation| {
        let linear = Linear::new(
            draws(size * size * inputs * outputs, rng).iter().map(|w| 0.2 * w).collect(),
            vec![0.0; outputs],
            activation,
        );
        Layer::from(Convolution::new(Window { size, stride, padding: size / 2 }, linear))
    };
    let block = Residual {
        body: vec![convolution(3, 2, 4, 5, QuickGelu), convolution(3, 1, 5, 5, Identity)],
        shortcut: vec![convolution(1, 2, 4, 5, Identity)],
        activation: Gelu,
    };
    let overlapping = MaxPool { window: Window { size: 3, stride: 2, padding: 1 } };
    let resnet = picture(23, 18).then(convolution(7, 2, 2, 4, Identity)).then(overlapping).then(block);
    let vit = Vit { patch: 3, width: 12, depth: 2, heads: 3, dropout: 0.1 }.after(picture(9, 7), rng).unwrap();
    let tokens = Network { layers: vit.layers[..vit.layers.len() - 1].to_vec(), ..vit };
    let readout = [ClassAndMean {}.into(), UnitLength {}.into()];
    let forked = Network { layers: rewrite::with_readouts(&vit.layers, 2, &readout), ..vit };
    let classless =
        picture(3, 2).then(Tokens { class: Vec::new().into(), positions: Tensor::new(&[6, 2], vec![0.5; 12]) });
    let mut all = vec![
        ("fork", forked),
        ("no class token", mlp(GeluTanh).after(classless.flattened(), rng).unwrap()),
        ("relu", mlp(Relu).after(row(), rng).unwrap()),
        ("logistic", mlp(Logistic).after(row(), rng).unwrap()),
        ("cnn", cnn(true, false).after(picture(9, 11), rng).unwrap()),
        ("averaged", cnn(false, true).after(picture(8, 8), rng).unwrap()),
        ("winograd", Cnn { channels: &[16, 32, 16], ..cnn(true, true) }.after(picture(38, 30), rng).unwrap()),
        ("resnet", resnet.then(MeanPool {}).then(UnitLength {})),
        ("vit", vit),
        ("class token", tokens.then(ClassToken {})),
    ];
    for tensor in all.iter_mut().flat_map(|(_, network)| parameters_mut(&mut network.layers)) {
        tensor.values_mut().iter_mut().for_each(|value| *value += 0.1 * normal(rng));
    }
    all
}

/// Inputs whose loss is the product of their outputs with `weights`.
struct Products<'a> {
    inputs: &'a [f32],
    weights: &'a [f32],
}

impl Dataset for Products<'_> {
    fn count(&self) -> usize {
        COUNT
    }

    fn fill(&self, row: usize, _: Option<u64>, input: &mut [f32]) -> Result<()> {
        input.copy_from_slice(&self.inputs[row * input.len()..][..input.len()]);
        Ok(())
    }

    fn loss(&self, row: usize, outputs: &mut [f32]) -> f64 {
        let weights = &self.weights[row * outputs.len()..][..outputs.len()];
        let loss = dot(outputs, weights);
        outputs.copy_from_slice(weights);
        loss
    }
}

/// Plain SGD's running mean is the last gradient.
fn parameter_gradient(network: &Network, device: Device, dataset: &Products) -> Vec<f32> {
    let state = TrainingState::new(network.clone(), 0, Method::Sgd { momentum: 0.0, nesterov: false });
    let mut session = Session::training(state, device).unwrap();
    session.step(dataset, &ROWS, Step { divisor: 1.0, seed: NOISE.seed, ..Step::default() }).unwrap();
    session.state().unwrap().optimiser.moments[0].to_vec()
}

/// The outputs, and the gradients of their product with `weights` for the inputs and for the parameters.
fn differentiate(network: &Network, device: Device, inputs: &[f32], weights: &[f32]) -> [Vec<f32>; 3] {
    let backend = Session::new(network, device).unwrap().backend;
    let loss = &mut |outputs: &mut [f32]| outputs.copy_from_slice(weights);
    [
        backend.outputs(inputs.into()).unwrap(),
        backend.input_gradients(inputs.into(), loss).unwrap(),
        parameter_gradient(network, device, &Products { inputs, weights }),
    ]
}

fn relative_error(found: &[f32], expected: &[f32]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let errors: Vec<f32> = found.iter().zip(expected).map(|(a, b)| a - b).collect();
    (dot(&errors, &errors) / dot(expected, expected)).sqrt()
}

/// Eleven words in up to five places, and three sequences for it.
fn token_network() -> (Network, [f32; 15]) {
    let rng = &mut Context::default().rng("tokens");
    let [words, positions] = [11, 5].map(|rows| Tensor::new(&[rows, 4], draws(rows * 4, rng)));
    let network =
        Network::of_tokens(words, positions).then_dense(draws(12, rng), draws(3, rng), Tanh).then(MeanPool {});
    (network, [3u8, 3, 0, 10, 7, 1, 2, 3, 4, 5, 9, 8, 3, 6, 0].map(f32::from))
}

/// Compares the derivative along the gradient itself and along random directions. ReLU and pooling have
/// corners, which the longer steps may cross, so the best of three lengths counts.
#[track_caller]
fn assert_gradients(what: &str, gradients: &[f32], loss_after: impl Fn(&[f32]) -> f64, rng: &mut Rng) {
    let length = dot(gradients, gradients).sqrt();
    assert!(length > 1e-3, "{what}: no gradient");
    for mut direction in [gradients.to_vec(), draws(gradients.len(), rng), draws(gradients.len(), rng)] {
        sortal_core::kernels::unit_length(&mut direction);
        let error = |step: f32| {
            let [ahead, behind] =
                [step, -step].map(|step| loss_after(&direction.iter().map(|d| step * d).collect::<Vec<_>>()));
            ((ahead - behind) / f64::from(2.0 * step) - dot(&direction, gradients)).abs()
        };
        let error = [1e-2, 2e-3, 4e-4].map(error).into_iter().fold(f64::INFINITY, f64::min);
        assert!(error < 2e-3 * length + 2e-4, "{what}: off by {error} of {length}");
    }
}

#[test]
fn gradients_equal_finite_differences() {
    let rng = &mut Context::default().rng("inputs");
    for (name, network) in networks() {
        let inputs = draws(COUNT * network.input.values(), rng);
        let weights = draws(COUNT * network.outputs(), rng);
        let [_, in_inputs, gradient] = differentiate(&network, Device::Cpu, &inputs, &weights);
        let moved =
            |change: &[f32]| dot(&network.apply(inputs.iter().zip(change).map(|(a, b)| a + b).collect()), &weights);
        assert_gradients(name, &in_inputs, moved, rng);

        assert_parameter_gradient(name, &network, &Products { inputs: &inputs, weights: &weights }, &gradient, rng);
    }
}

fn assert_parameter_gradient(name: &str, network: &Network, dataset: &Products, mut gradient: &[f32], rng: &mut Rng) {
    let batch = network.activations(dataset.inputs.into());
    for (index, tensor) in network.parameters().iter().enumerate() {
        let changed = |change: &[f32]| {
            let mut layers = network.layers.clone();
            sortal_core::kernels::add_scaled(parameters_mut(&mut layers)[index].values_mut(), 1.0, change);
            dot(&Tape::record(&layers, &batch, Some(NOISE)).output(&batch).values, dataset.weights)
        };
        assert_gradients(&format!("{name}, tensor {index}"), gradient.split_off(..tensor.len()).unwrap(), changed, rng);
    }
}

#[test]
fn tokens_of_any_length_are_embedded_and_learned() {
    let rng = &mut Context::default().rng("inputs");
    let (network, inputs) = token_network();
    let [words, positions, weight, bias] = network.parameters()[..] else { panic!("four tensors") };
    let expected = [0, 1, 2].map(|unit| {
        let at = |place: usize, id: usize| {
            let row = &weight[4 * unit..][..4];
            (dot(row, &words[4 * id..][..4]) + dot(row, &positions[4 * place..][..4]) + f64::from(bias[unit])).tanh()
        };
        at(0, 10).midpoint(at(1, 2)) as f32
    });
    assert!(relative_error(&network.apply(vec![10.0, 2.0, PADDING, PADDING, PADDING]), &expected) < 1e-5);
    let dataset = Products { inputs: &inputs, weights: &draws(COUNT * 3, rng) };
    assert_parameter_gradient("tokens", &network, &dataset, &parameter_gradient(&network, Device::Cpu, &dataset), rng);
}

#[test]
fn sequences_of_unlike_lengths_pass_together_as_they_would_alone() {
    let rng = &mut Context::default().rng("ragged");
    let mut table = |rows: usize, cols: usize| Tensor::new(&[rows, cols], draws(rows * cols, rng));
    let linear = Linear::new(table(12, 4).to_vec(), vec![0.1; 12], Identity);
    let network = Network::of_tokens(table(9, 4), table(4, 4)).then(linear).then(Attention { heads: 2 });
    let network = network.then(Fork { side: vec![ClassToken {}.into()], main: vec![MeanPool {}.into()] });
    let inputs = [[1.0, 2.0, PADDING, PADDING], [8.0, 0.0, 3.0, 3.0], [5.0, PADDING, PADDING, PADDING]];
    let alone = |ids: &[f32; 4]| {
        let ids = Vec::from_iter(ids.iter().copied().filter(|&id| id != PADDING));
        forward(&network.layers, &Activations::new(Shape::sequence(ids.len(), 1), ids), 1).values.clone()
    };
    assert_eq!(network.apply(inputs.concat()), Vec::from_iter(inputs.iter().flat_map(alone)));
    let dataset = Products { inputs: inputs.as_flattened(), weights: &draws(COUNT * 8, rng) };
    assert_parameter_gradient("ragged", &network, &dataset, &parameter_gradient(&network, Device::Cpu, &dataset), rng);
}

#[test]
fn int8_weights_are_smaller_and_give_nearly_the_same() {
    let rng = &mut Context::default().rng("int8");
    let picture = Network::identity(Shape { height: 8, width: 8, channels: 3 });
    let network = Vit { patch: 2, width: 64, depth: 2, heads: 2, dropout: 0.0 }.after(picture, rng).unwrap();
    let stored = archive::write(&network.quantised()).unwrap();
    assert!(3 * stored.len() < archive::write(&network).unwrap().len());
    let quantised: Network = Archive::open(stored).unwrap().read().unwrap();

    let inputs = draws(COUNT * network.input.values(), rng);
    let weights = draws(COUNT * network.outputs(), rng);
    let [outputs, of_inputs, _] = differentiate(&network, Device::Cpu, &inputs, &weights);
    let [rounded, of_rounded_inputs, _] = differentiate(&quantised, Device::Cpu, &inputs, &weights);
    assert!((1e-5..0.05).contains(&relative_error(&rounded, &outputs)));
    assert!(relative_error(&of_rounded_inputs, &of_inputs) < 0.1);
    let alone: Vec<f32> =
        inputs.chunks(network.input.values()).flat_map(|input| quantised.apply(input.into())).collect();
    assert_eq!(rounded, alone);
}

/// Each of these steps uses every part of an update.
fn after_steps(state: TrainingState, device: Device, dataset: &Products, steps: Range<u64>) -> TrainingState {
    let mut session = Session::training(state, device).unwrap();
    for seed in steps {
        let step = Step { rate: 0.02, divisor: 3.0, l2: 0.01, decay: 0.1, max_norm: Some(0.5), seed, attack: None };
        session.step(dataset, &ROWS, step).unwrap();
    }
    session.state().unwrap()
}

fn flattened(network: &Network) -> Vec<f32> {
    network.parameters().into_iter().flat_map(|tensor| tensor.to_vec()).collect()
}

/// Four steps in two sessions on `device` must equal them in one on the CPU.
fn assert_steps_as_on_the_cpu(device: Device, tolerance: f64) {
    let rng = &mut Context::default().rng("inputs");
    let (_, network) = networks().swap_remove(2);
    let dataset = Products { inputs: &draws(COUNT * 7, rng), weights: &draws(COUNT * network.outputs(), rng) };
    let adam = Method::Adam { betas: [0.9, 0.999], epsilon: 1e-8, adds_epsilon_first: false };
    for start in [
        TrainingState::new(network.clone(), 0, adam),
        TrainingState::new(network.clone(), 1, adam).with_relative_steps(),
        TrainingState::new(network.clone(), 0, Method::Sgd { momentum: 0.9, nesterov: true }),
    ] {
        let change = |end: TrainingState| -> Vec<f32> {
            flattened(&end.network).iter().zip(flattened(&network)).map(|(after, before)| after - before).collect()
        };
        let expected = change(after_steps(start.clone(), Device::Cpu, &dataset, 0..4));
        let found = change(after_steps(after_steps(start, device, &dataset, 0..2), device, &dataset, 2..4));
        assert!(relative_error(&found, &expected) <= tolerance, "off by {}", relative_error(&found, &expected));
    }
}

#[test]
fn a_session_goes_on_from_the_state_of_another() {
    assert_steps_as_on_the_cpu(Device::Cpu, 0.0);
}

#[test]
fn a_batch_equals_its_inputs_one_by_one() {
    let rng = &mut Context::default().rng("inputs");
    for (name, network) in networks() {
        let inputs = draws(37 * network.input.values(), rng);
        let alone: Vec<f32> =
            inputs.chunks(network.input.values()).flat_map(|input| network.apply(input.into())).collect();
        assert_eq!(Session::new(&network, Device::Cpu).unwrap().outputs(&inputs).unwrap(), alone, "{name}");
    }
}

#[test]
fn a_convolution_equals_a_plain_loop() {
    let rng = &mut Context::default().rng("inputs");
    for (height, width, channels) in [(3, 3, 16), (14, 9, 32), (29, 30, 16), (6, 5, 3)] {
        let shape = Shape { height, width, channels };
        let weight = draws(16 * 9 * channels, rng);
        let bias = draws(16, rng);
        let layer = Convolution::new(
            Window { size: 3, stride: 1, padding: 1 },
            Linear::new(weight.clone(), bias.clone(), Identity),
        );
        let input = draws(2 * shape.values(), rng);
        for (place, found) in Network::identity(shape).then(layer).apply(input.clone()).into_iter().enumerate() {
            let filter = place % 16;
            let x = place / 16 % width;
            let y = place / 16 / width % height;
            let picture = place / 16 / shape.positions();
            let under = (0..9).map(|tap| (tap, (y + tap / 3).wrapping_sub(1), (x + tap % 3).wrapping_sub(1)));
            let products = under.filter(|&(_, y, x)| y < height && x < width).map(|(tap, y, x)| {
                dot(
                    &weight[(9 * filter + tap) * channels..][..channels],
                    &input[((picture * height + y) * width + x) * channels..][..channels],
                )
            });
            let error = f64::from(found - bias[filter]) - products.sum::<f64>();
            assert!(error.abs() < 3e-5 * (9.0 * channels as f64).sqrt(), "{shape:?}: {error}");
        }
    }
}

#[test]
fn dropout_drops_its_share_and_keeps_the_mean() {
    let dropout = Dropout { rate: 0.25, salt: 0 };
    let shape = Shape::sequence(1, 1000);
    let factors = dropout.factors(NOISE, shape, 100);
    assert!((factors.iter().filter(|&&factor| factor == 0.0).count() as f64 / 1e5 - 0.25).abs() < 0.005);
    assert!((factors.iter().sum::<f32>() / 1e5 - 1.0).abs() < 0.01);
    assert_eq!(dropout.factors(Noise { first: 98, ..NOISE }, shape, 2), factors[98_000..]);
}

#[test]
fn attacks_on_a_linear_score_reach_the_closed_form() {
    let weights = vec![3.0, -4.0, 1.0, 9.0];
    let clean = [0.5, 0.5, 0.98, 0.5];
    let bounds = [Some([0.0, 1.0]), Some([0.0, 1.0]), Some([0.0, 1.0]), None];
    let network = Network::identity(Shape::sequence(1, 4)).then_dense(weights.clone(), vec![0.0], Identity);
    let session = Session::new(&network, Device::Cpu).unwrap();
    let rest = (0.2f32.powi(2) - 0.02f32.powi(2)).sqrt();
    for (norm, best) in [(Norm::Linf, [0.7, 0.3, 1.0, 0.5]), (Norm::L2, [0.5 + 0.6 * rest, 0.5 - 0.8 * rest, 1.0, 0.5])]
    {
        let attack = Attack { norm, epsilon: 0.2, steps: 40 };
        assert!(squared_distance(&attack.maximise(&weights, &clean, &bounds), &best) < 1e-8, "{norm:?}");
        // PGD starts at random, and only nears the best point.
        let found =
            attack.run(&session, &clean, &bounds, |_, gradients| gradients.fill(1.0), &Context::default()).unwrap();
        let gain = |point: &[f32]| dot(point, &weights) - dot(&clean, &weights);
        assert!((0.98..1.0001).contains(&(gain(&found) / gain(&best))), "{norm:?}: {found:?}");
    }
}

#[cfg(feature = "gpu")]
#[test]
fn the_gpu_equals_the_cpu() {
    let rng = &mut Context::default().rng("inputs");
    for (name, network) in networks() {
        let inputs = draws(COUNT * network.input.values(), rng);
        let weights = draws(COUNT * network.outputs(), rng);
        let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| differentiate(&network, device, &inputs, &weights));
        for (part, (cpu, gpu)) in cpu.iter().zip(&gpu).enumerate() {
            let error = relative_error(gpu, cpu);
            assert!(error < 1e-4, "{name}, part {part}: off by {error}");
        }
    }
    let (network, inputs) = token_network();
    let dataset = Products { inputs: &inputs, weights: &draws(COUNT * 3, rng) };
    let [cpu, gpu] = [Device::Cpu, Device::Gpu].map(|device| parameter_gradient(&network, device, &dataset));
    assert!(relative_error(&gpu, &cpu) < 1e-4);
}

#[cfg(feature = "gpu")]
#[test]
fn the_gpu_updates_its_weights_as_the_cpu_does() {
    assert_steps_as_on_the_cpu(Device::Gpu, 1e-3);
}
