use std::sync::Arc;

use futures::FutureExt;
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::{Cache, Echo};
use crate::{
    cluster::freshness::{Doubt, Freshness, Refusal},
    kind::Kind,
    object::Object,
    tests::{controller_reference, named, seconds},
};

fn at(version: u64) -> Arc<Object> {
    named("a", json!({"resourceVersion": version.to_string()}))
}

fn update(cache: &Cache, change: impl FnOnce(&mut Freshness)) {
    cache.update(&cache.feeds[0], change);
}

fn filled() -> Cache {
    let cache = Cache::new(Kind::of::<ConfigMap>(), Default::default());
    update(&cache, Freshness::begin_list);
    cache.put(&at(5));
    update(&cache, |it| it.end_list(5));
    cache
}

#[tokio::test(start_paused = true)]
async fn only_a_list_that_began_after_a_doubt_ends_it() {
    let cache = filled();
    assert!(!cache.is_behind());
    cache.doubt(Doubt::Silent);
    update(&cache, Freshness::begin_list);
    cache.doubt(Doubt::Starting);
    sleep(seconds(7)).await;
    assert_eq!(cache.blind_for(), seconds(7));
    update(&cache, |it| it.got_page(1));
    update(&cache, |it| it.end_list(6));
    assert_eq!((cache.is_behind(), cache.blind_for()), (true, seconds(0)));
    update(&cache, Freshness::begin_list);
    update(&cache, |it| it.end_list(6));
    assert!(!cache.is_behind());
}

#[tokio::test(start_paused = true)]
async fn what_the_cache_already_shows_is_not_waited_for() {
    let other = named("b", json!({"resourceVersion": "9"}));
    for (echo, expected) in [
        (Echo::Reaches(at(5)), true),
        (Echo::Reaches(at(6)), false),
        (Echo::Reaches(other.clone()), false),
        (Echo::ReachesOrLoses(at(6)), false),
        (Echo::ReachesOrLoses(other.clone()), true),
        (Echo::Passes(at(4)), true),
        (Echo::Passes(at(5)), false),
        (Echo::Passes(at(6)), false),
        (Echo::Passes(other), true),
        (Echo::Unknown(at(5).key.clone()), false),
    ] {
        assert_eq!(filled().shown(&echo).now_or_never().is_some(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_owes_a_change_is_doubted_after_5_silent_seconds_or_40_busy_ones() {
    for (pause, expected) in [(100, 5), (3, 40)] {
        let (cache, started) = (filled(), Instant::now());
        let other_changes = async {
            loop {
                sleep(seconds(pause)).await;
                update(&cache, |it| it.delivered(6));
            }
        };
        let watcher = async {
            tokio::select! {
                () = cache.feeds[0].doubted() => {}
                () = other_changes => {}
            }
            update(&cache, Freshness::begin_list);
            update(&cache, |it| it.end_list(0));
        };
        let echo = Echo::Reaches(at(7));
        tokio::join!(cache.shown(&echo), watcher);
        assert_eq!(started.elapsed(), seconds(expected));
    }
}

#[test]
fn a_refused_cache_is_not_read_unless_its_kind_has_gone_with_all_its_objects() {
    for (code, is_emptied, expected) in [(403, true, false), (404, false, false), (404, true, true)]
    {
        let (cache, message) = (filled(), "no".to_owned());
        if is_emptied {
            cache.remove(at(6));
        }
        update(&cache, |it| it.refusal = Some(Refusal { code, message }));
        cache.doubt(Doubt::Starting);
        assert_eq!(cache.require_readable("home").is_ok(), expected);
        assert!(!cache.is_behind());
    }
}

#[test]
fn a_change_of_owner_is_a_removal_from_the_old_one() {
    let (cache, heard) = (filled(), Arc::new(Mutex::new(Vec::new())));
    let owners = json!([controller_reference("v1", "Pod", "p", "1")]);
    cache.put(&named(
        "a",
        json!({"resourceVersion": "6", "ownerReferences": owners}),
    ));
    let log = heard.clone();
    cache.subscribe(move |it| log.lock().push((it.object.revision(), it.is_removal)));
    cache.put(&at(7));
    cache.put(&at(7));
    assert_eq!(*heard.lock(), [(6, true), (7, false)]);
}

#[tokio::test(start_paused = true)]
async fn a_list_is_blind_while_it_gets_no_further_and_is_slower_than_usual() {
    for (pages, usual, expected) in [([1, 2, 3], 0, 0), ([1, 1, 1], 0, 20), ([1, 1, 1], 7, 6)] {
        let cache = filled();
        update(&cache, |it| it.slowest_page = seconds(usual));
        cache.doubt(Doubt::Starting);
        for page in pages {
            sleep(seconds(10)).await;
            update(&cache, |it| it.got_page(page));
        }
        assert_eq!(cache.blind_for(), seconds(expected));
    }
}
