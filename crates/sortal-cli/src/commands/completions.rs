use std::io::{self, Write};

use clap::builder::PossibleValuesParser;
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;
use sortal::Result;

use crate::Done;
use crate::arguments::Arguments;

/// Options that take names in any letter case, or in lists, are parsed by the library, so clap does not know them.
const NAMES: [(&str, &str); 9] = [
    ("augment", "flip flip-vertical crop shift rotate brightness color noise"),
    ("calibration", "auto none temperature platt beta vector matrix isotonic"),
    ("dates", "day-first month-first year-first"),
    ("decimal", "point comma"),
    ("device", "cpu gpu"),
    ("features", "auto pixels hog edges color lbp sift-words tfidf counts dinov2-small resnet18 resnet50 vit-base"),
    ("multiclass", "native ovr ovo"),
    ("norm", "linf l2"),
    ("only", "noise number-noise blur brightness contrast jpeg rotation occlusion missing typos fgsm pgd worst-case"),
];

fn with_names(option: Arg) -> Arg {
    match NAMES.iter().find(|(id, _)| option.get_id() == id) {
        Some((_, names)) => option.value_parser(PossibleValuesParser::new(names.split(' '))),
        None => option,
    }
}

pub fn run(shell: Shell) -> Result<Done> {
    let (mut command, mut script) =
        (Arguments::command().mut_subcommands(|it: Command| it.mut_args(with_names)), Vec::new());
    clap_complete::generate(shell, &mut command, "sortal", &mut script);
    Ok(io::stdout().write_all(&script).map(|()| Done::Clean)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_is_one_that_the_help_gives() {
        let command = Arguments::command();
        for (id, names) in NAMES {
            let mut options = command.get_subcommands().flat_map(Command::get_arguments);
            let help = options.find(|it| it.get_id() == id).and_then(Arg::get_help).unwrap().to_string();
            assert!(names.split(' ').all(|name| help.contains(name)), "{help}");
        }
    }
}
