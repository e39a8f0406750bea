use crate::support::{
    campaign::{Cast, Pace},
    operators::*,
    *,
};

#[test]
fn the_campaign_of_five_hundred_schedules_finds_no_broken_promise() {
    let cluster = Cluster::start(&[&ANNEX.project]);
    campaign::run(&cluster, Cast::Ledger, 0..500, Pace::ALONE);
}

#[test]
fn the_campaign_finds_none_for_managed_children_and_other_writers() {
    let cluster = Cluster::start(&[&ANNEX.project]);
    campaign::run(&cluster, Cast::Journal, 0..500, Pace::ALONE);
}
