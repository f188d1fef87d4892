//! The entry point for libFuzzer; `scripts/fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<&sortal_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("TARGET").unwrap_or_default();
    let target = sortal_fuzz::TARGETS.iter().find(|target| target.name == name).expect("TARGET names a target");
    let corpus = std::path::PathBuf::from(std::env::var("CORPUS").expect("CORPUS names a folder"));
    for (index, seed) in target.seeds.iter().enumerate() {
        std::fs::write(corpus.join(format!("seed-{index}")), seed).expect("the corpus can be written");
    }
    target
});

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&TARGET); }, |bytes: &[u8]| {
    (TARGET.run)(bytes);
});
