use crate::support::{operators::*, *};

#[test]
fn the_campaign_of_five_hundred_schedules_finds_no_broken_promise() {
    let cluster = Cluster::start(&[&ANNEX.project]);
    campaign::run(&cluster, 0..500, 16);
}
