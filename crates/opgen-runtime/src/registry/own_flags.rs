//! The flags that the author adds to the manager's.

use std::{any::TypeId, sync::Arc};

use clap::{Arg, ArgAction, ArgMatches, Args, Command};
use opgen_common::description::{Flag, FlagType};

use crate::reconcile::states::AnyState;

/// One `Args` struct without its type.
pub(crate) struct OwnFlags {
    pub(crate) id: TypeId,
    pub(crate) type_name: &'static str,
    add_to: fn(Command) -> Command,
    pub(crate) parse: fn(&ArgMatches) -> Result<AnyState, clap::Error>,
}

impl OwnFlags {
    pub fn of<A: Args + Send + Sync + 'static>() -> Self {
        Self {
            id: TypeId::of::<A>(),
            type_name: std::any::type_name::<A>(),
            add_to: A::augment_args,
            parse: |matches| Ok(Arc::new(A::from_arg_matches(matches)?)),
        }
    }

    /// `None` if a flag is required.
    pub fn defaults(&self) -> Option<AnyState> {
        (self.parse)(&self.alone().try_get_matches_from(["flags"]).ok()?).ok()
    }

    fn alone(&self) -> Command {
        (self.add_to)(Command::new("flags"))
    }

    /// For `opgen gen`, which makes a chart value of each.
    pub fn describe(&self) -> Vec<Flag> {
        let command = self.alone();
        let shown = command.get_arguments().filter(|flag| !flag.is_hide_set());
        shown.filter_map(describe).collect()
    }
}

/// `manager` with every flag of `all`, or why they do not fit it. clap itself would panic, or in a release
/// build give both flags one value.
pub fn extended(mut manager: Command, all: &[OwnFlags]) -> Result<Command, String> {
    let about = manager.get_about().cloned().unwrap_or_default();
    for flags in all {
        let mut taken = Vec::from(["--help", "-h", "--version", "-V"].map(str::to_owned));
        taken.extend(["the field help", "the field version"].map(str::to_owned));
        taken.extend(names_in(&manager));
        let own = flags.alone();
        let type_name = flags.type_name;
        if own.has_subcommands() || own.get_arguments().any(|flag| flag.get_long().is_none()) {
            return Err(format!(
                "every field of {type_name} must be a flag with a long name; add #[arg(long)]"
            ));
        }
        if let Some(name) = names_in(&own).find(|name| taken.contains(name)) {
            return Err(format!(
                "{type_name} has {name}, which the operator already has; rename it"
            ));
        }
        manager = (flags.add_to)(manager.next_help_heading("This operator's own options"));
    }
    // The struct's comment is not about the program, and `describe` needs none of its flags.
    Ok(manager
        .about(about)
        .long_about(None)
        .subcommand_negates_reqs(true))
}

fn names_in(command: &Command) -> impl Iterator<Item = String> {
    let flags = command.get_arguments().flat_map(|flag| {
        let aliases = flag.get_all_aliases().unwrap_or_default();
        let longs = flag.get_long().into_iter().chain(aliases);
        let short = flag.get_short().map(|letter| format!("-{letter}"));
        let field = format!("the field {}", flag.get_id());
        longs
            .map(|name| format!("--{name}"))
            .chain(short)
            .chain([field])
    });
    flags.chain(
        command
            .get_groups()
            .map(|group| format!("the name {}", group.get_id())),
    )
}

fn describe(flag: &Arg) -> Option<Flag> {
    let parsed = flag.get_value_parser().type_id();
    let is_any = |types: &[TypeId]| types.iter().any(|id| parsed == *id);
    let range = INTEGERS.iter().find(|(type_id, ..)| parsed == type_id());
    let type_ = match flag.get_action() {
        ArgAction::SetTrue | ArgAction::SetFalse => FlagType::Switch,
        ArgAction::Count => FlagType::Count,
        ArgAction::Set | ArgAction::Append if is_any(&[TypeId::of::<bool>()]) => FlagType::Boolean,
        ArgAction::Set | ArgAction::Append if range.is_some() => FlagType::Integer,
        _ if is_any(&[TypeId::of::<f32>(), TypeId::of::<f64>()]) => FlagType::Number,
        ArgAction::Set | ArgAction::Append => FlagType::String,
        _ => return None,
    };
    let choices = flag.get_possible_values();
    let choices = choices.iter().filter(|_| type_ == FlagType::String);
    let defaults = flag.get_default_values().iter();
    let defaults = defaults.filter(|_| !flag.is_hide_default_value_set());
    let help = flag.get_long_help().or(flag.get_help());
    Some(Flag {
        name: flag.get_long()?.to_owned(),
        help: help.map(ToString::to_string).unwrap_or_default(),
        type_,
        range: range.map(|(_, least, greatest)| (*least, *greatest)),
        choices: choices.map(|choice| choice.get_name().to_owned()).collect(),
        repeats: matches!(flag.get_action(), ArgAction::Append),
        required: flag.is_required_set(),
        defaults: defaults
            .map(|default| default.to_string_lossy().into_owned())
            .collect(),
        variable: flag
            .get_env()
            .map(|name| name.to_string_lossy().into_owned()),
    })
}

/// Helm holds every number as a float, which is exact only so far.
const LARGEST: i64 = (1 << 53) - 1;

type Integer = (fn() -> TypeId, i64, i64);

const INTEGERS: [Integer; 10] = [
    (TypeId::of::<u8>, 0, u8::MAX as i64),
    (TypeId::of::<u16>, 0, u16::MAX as i64),
    (TypeId::of::<u32>, 0, u32::MAX as i64),
    (TypeId::of::<u64>, 0, LARGEST),
    (TypeId::of::<usize>, 0, LARGEST),
    (TypeId::of::<i8>, i8::MIN as i64, i8::MAX as i64),
    (TypeId::of::<i16>, i16::MIN as i64, i16::MAX as i64),
    (TypeId::of::<i32>, i32::MIN as i64, i32::MAX as i64),
    (TypeId::of::<i64>, -LARGEST, LARGEST),
    (TypeId::of::<isize>, -LARGEST, LARGEST),
];

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::operator::command_line::flags::Flags as ManagerFlags;

    macro_rules! fault_of {
        ($($field:tt)*) => {{
            #[derive(Args)]
            struct Flags { $($field)* }
            extended(ManagerFlags::command(), &[OwnFlags::of::<Flags>()])
                .map(Command::debug_assert)
                .err()
                .unwrap_or_default()
        }};
    }

    #[test]
    fn a_flag_that_does_not_fit_is_named() {
        assert_eq!(fault_of!(#[arg(long, short)] pool_size: u8), "");
        for (fault, expected) in [
            (fault_of!(#[arg(long)] log_level: u8), "has --log-level,"),
            (
                fault_of!(#[arg(long = "level")] log_level: u8),
                "has the field log_level,",
            ),
            (
                fault_of!(#[arg(long, alias = "leader-elect")] a: u8),
                "has --leader-elect,",
            ),
            (fault_of!(#[arg(long, short)] host: u8), "has -h,"),
            (fault_of!(#[arg(long)] version: u8), "has --version,"),
            (fault_of!(file: String), "add #[arg(long)]"),
        ] {
            assert!(fault.contains(expected), "{fault}");
        }
    }
}
