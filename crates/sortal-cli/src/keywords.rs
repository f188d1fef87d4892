//! Writes Python's keyword options from the library's declarations, and tests that the file is current.

use std::any::TypeId;
use std::num::NonZeroUsize;

use clap::{Arg, ArgAction, Args, Command};
use serde_json::Value;
use sortal::options::*;
use sortal::{Decisions, Ordeal};

use crate::{Address, Limits};

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../python/sortal/_keywords.py");
const HEAD: &str = r#""""Generated from the library's options; run `scripts/keywords` after changing those."""

from typing import Literal, TypedDict

from ._values import Name, Names, Numbers, Settings, Shares
"#;

fn annotation(option: &Arg) -> String {
    let is = |id: TypeId| option.get_value_parser().type_id() == id;
    let names: Vec<String> = option.get_possible_values().iter().map(|it| format!("{:?}", it.get_name())).collect();
    let plain = if matches!(option.get_action(), ArgAction::SetTrue) {
        "bool"
    } else if option.get_value_delimiter().is_some() {
        if is(TypeId::of::<f64>()) { "Numbers" } else { "Names" }
    } else if is(TypeId::of::<f64>()) {
        "float"
    } else if [TypeId::of::<u16>(), TypeId::of::<u64>(), TypeId::of::<usize>(), TypeId::of::<NonZeroUsize>()]
        .into_iter()
        .any(is)
    {
        "int"
    } else if is(TypeId::of::<(String, Value)>()) {
        "Settings"
    } else if is(TypeId::of::<Vec<(String, f64)>>()) {
        "Shares"
    } else if !is(TypeId::of::<String>()) {
        assert!(!names.is_empty(), "{option} has a type that Python does not know");
        return format!("Literal[{}]", names.join(", "));
    } else if option.get_value_names().is_some_and(|names| names[0] == "COL" || names[0] == "CLASS") {
        "Name"
    } else {
        "str"
    };
    plain.into()
}

fn class<T: Args>() -> String {
    let name = std::any::type_name::<T>().rsplit("::").next().unwrap();
    let mut text = format!("\n\nclass {name}(TypedDict, total=False):\n");
    for option in T::augment_args(Command::new("group")).get_arguments() {
        let keyword = option.get_long().unwrap().replace('-', "_");
        let none = if keyword == "threads" { " | None" } else { "" };
        text += &format!("    {keyword}: {}{none}\n", annotation(option));
    }
    text
}

#[test]
fn pythons_keywords_are_current() {
    let classes = [
        class::<General>(),
        class::<Format>(),
        class::<Target>(),
        class::<Roles>(),
        class::<Order>(),
        class::<Columns>(),
        class::<Naming>(),
        class::<Features>(),
        class::<Hardware>(),
        class::<Calibrating>(),
        class::<Training>(),
        class::<Decisions>(),
        class::<Ordeal>(),
        class::<Scoring>(),
        class::<Explaining>(),
        class::<Revising>(),
        class::<Address>(),
        class::<Limits>(),
    ];
    let expected = HEAD.to_owned() + &classes.concat();
    if std::env::var_os("SORTAL_WRITE_KEYWORDS").is_some() {
        std::fs::write(FILE, &expected).unwrap();
    }
    assert!(std::fs::read_to_string(FILE).unwrap() == expected, "run scripts/keywords");
}

#[test]
fn the_command_line_is_well_formed() {
    <crate::arguments::Arguments as clap::CommandFactory>::command().debug_assert();
}

#[test]
fn every_option_that_a_message_names_exists() {
    let command = <crate::arguments::Arguments as clap::CommandFactory>::command();
    let options: Vec<_> =
        command.get_subcommands().flat_map(Command::get_arguments).filter_map(Arg::get_long).collect();
    for flag in sortal::flags::ALL {
        assert!(options.contains(&flag.name()), "{flag:?}");
    }
}
