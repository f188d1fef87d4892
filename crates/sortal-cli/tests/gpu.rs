//! Training and embedding on the GPU, against the same on the CPU.

#![cfg(feature = "gpu")]

use sortal::{Context, Device, Model, Trainer};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/stored");
const CLOTHES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/clothes");

fn assert_close([cpu, gpu]: [Vec<f64>; 2]) {
    let gap = cpu.iter().zip(&gpu).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max);
    assert!(cpu.len() == gpu.len() && cpu.iter().any(|value| *value != cpu[0]) && gap < 1e-3, "off by {gap}");
}

fn on_both(job: impl Fn(Context) -> Vec<f64>) -> [Vec<f64>; 2] {
    [Device::Cpu, Device::Gpu].map(|device| job(Context::default().with_device(device)))
}

#[test]
fn the_gpu_trains_the_same_model() {
    assert_close(on_both(|context| {
        let trainer =
            Trainer::default().model("cnn").set("channels", [4, 8]).set("solver", "sgd").set("batch_size", 32);
        let (model, _) = trainer.epochs(2).context(context).fit(sortal::read(CLOTHES).unwrap()).unwrap();
        let predictions = model.predict(&sortal::read(CLOTHES).unwrap(), &Context::default()).unwrap();
        predictions.into_iter().flat_map(|prediction| prediction.probabilities).collect()
    }));
}

#[test]
fn the_gpu_gives_pretrained_networks_the_same_features() {
    for name in ["resnet", "dinov2", "clip"] {
        let model = Model::load(format!("{STORED}/{name}.sortal")).unwrap();
        let data = model.reader().read(format!("{STORED}/new.csv")).unwrap();
        assert_close(on_both(|context| {
            model.predict(&data, &context).unwrap().into_iter().flat_map(|it| it.probabilities).collect()
        }));
    }
}
