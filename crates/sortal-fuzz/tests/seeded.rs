//! A short, repeatable run of each target. `scripts/fuzz` makes the long, guided ones.

use rand::RngExt;
use sortal::Context;
use sortal_fuzz::TARGETS;

#[test]
fn random_edits_to_sound_inputs_cause_no_panic() {
    const RUNS: usize = 2000;
    for target in &TARGETS {
        assert!((target.run)(target.seeds[0]), "{}", target.name);
        let rng = &mut Context::default().rng(target.name);
        let mut accepted = 0;
        for run in 0..RUNS {
            let seed = target.seeds[run % target.seeds.len()];
            let mut bytes = seed.to_vec();
            for _ in 0..rng.random_range(1..5) {
                let place = rng.random_range(0..bytes.len());
                let known = seed[rng.random_range(0..seed.len())];
                match rng.random_range(0..4) {
                    0 => bytes.insert(place, known),
                    1 => bytes[place] = known,
                    2 => bytes.extend(rng.random::<[u8; 4]>()),
                    _ => bytes[place] = rng.random(),
                }
            }
            println!("{}: {}", target.name, bytes.escape_ascii());
            accepted += usize::from((target.run)(&bytes));
        }
        assert!((RUNS / 20..RUNS).contains(&accepted), "{} accepted {accepted}", target.name);
    }
}
