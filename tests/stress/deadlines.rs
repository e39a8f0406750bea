//! The two deadlines that the manual promises, with the timers as they are.

use crate::support::{operators::*, *};

#[test]
fn a_silent_watch_is_noticed_in_45_s_and_an_unechoed_write_sooner() {
    let cluster = Cluster::start(&[&LAB.project]);
    let space = cluster.new_space();
    let it = Behind::at_speed(&space, "", "1");
    let set = |value| space.apply(&trial("t", &[&apply(&config_map("m", value))]));
    let shows = |limit, value: &str| {
        within(
            seconds(limit),
            || space.get("configmap/m"),
            |it| it["data"]["key"] == value,
        );
    };
    set("A");
    space.wait_ready("trial/t");
    it.silence("configmaps");
    set("B");
    shows(90, "B");
    set("A");
    shows(15, "A");
    space.wait_ready("trial/t");

    it.silence("trials");
    set("C");
    shows(45, "C");
    assert_has(
        it.operator.log(),
        &["the watch of trials.lab.example.com has stopped following"],
    );
}
