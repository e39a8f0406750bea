//! Reviews, from the bytes of the request to the JSON of the answer.

use base64::{Engine, prelude::BASE64_STANDARD};
use futures::FutureExt;
use http::StatusCode;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::{Value, json};

use super::{Admission, Change, Findings, Operation, ServedWebhook, Webhook, check, routes};
use crate::{
    Error, Result,
    tests::{environment, seconds},
};

macro_rules! version {
    ($module:ident, $version:literal, $field:ident) => {
        mod $module {
            use serde::{Deserialize, Serialize};

            #[derive(kube::CustomResource, Clone, Debug, Deserialize, Serialize)]
            #[kube(group = "example.com", version = $version, kind = "Box", schema = "disabled")]
            #[kube(root = "Kind")]
            pub struct Spec {
                pub $field: u8,
                pub note: Option<String>,
            }
        }
    };
}
version!(v1, "v1", size);
version!(v2, "v2", volume);
version!(v3, "v3", litres);

macro_rules! conversion {
    ($from:ident.$old:ident, $to:ident.$new:ident) => {
        impl TryFrom<$from::Kind> for $to::Kind {
            type Error = &'static str;

            fn try_from(from: $from::Kind) -> Result<Self, Self::Error> {
                let spec = $to::Spec {
                    $new: Some(from.spec.$old)
                        .filter(|number| *number > 0)
                        .ok_or("it is empty")?,
                    note: from.spec.note,
                };
                let metadata = from.metadata;
                Ok(Self { metadata, spec })
            }
        }
    };
}
conversion!(v1.size, v2.volume);
conversion!(v2.volume, v1.size);
conversion!(v3.litres, v2.volume);
conversion!(v2.volume, v3.litres);

fn served(webhooks: impl IntoIterator<Item = Webhook>) -> Vec<ServedWebhook> {
    Vec::from_iter(
        webhooks
            .into_iter()
            .map(|webhook| ServedWebhook::new(webhook, environment())),
    )
}

fn answer(webhooks: &[ServedWebhook], body: &str) -> Result<Value, (StatusCode, String)> {
    let answer = routes::answer(webhooks, &webhooks[0], body.as_bytes());
    Ok(serde_json::from_slice(&answer.now_or_never().unwrap()?).unwrap())
}

fn response(webhooks: &[ServedWebhook], mut request: Value) -> Value {
    request["uid"] = "7".into();
    let review = json!({"apiVersion": "x/v1", "kind": "Review", "request": request});
    let mut answer = answer(webhooks, &review.to_string()).unwrap();
    let mut response = answer["response"].take();
    assert_eq!(
        answer,
        json!({"apiVersion": "x/v1", "kind": "Review", "response": null})
    );
    assert_eq!(
        response.as_object_mut().unwrap().remove("uid"),
        Some("7".into())
    );
    response
}

#[tokio::test]
async fn a_defaulter_answers_with_a_patch_only_if_it_changed_something() {
    let webhooks = served([Webhook::defaulting(|map: &mut ConfigMap| {
        map.immutable.get_or_insert(true);
    })]);
    let unchanged = response(&webhooks, json!({"object": {"immutable": false}}));
    assert_eq!(unchanged, json!({"allowed": true}));

    let changed = response(&webhooks, json!({"object": {"future": 1}}));
    let patch = BASE64_STANDARD.decode(changed["patch"].as_str().unwrap());
    let patch: Value = serde_json::from_slice(&patch.unwrap()).unwrap();
    assert_eq!(
        patch,
        json!([{"op": "add", "path": "/immutable", "value": true}])
    );
    assert_eq!(
        (&changed["allowed"], &changed["patchType"]),
        (&json!(true), &json!("JSONPatch"))
    );
}

#[tokio::test]
async fn a_validator_sees_the_change_and_never_blocks_the_cure_of_a_bad_object() {
    let webhooks = served([Webhook::validation(|change: &Change<ConfigMap>| {
        let mut findings = Findings::default();
        findings.warn(match change {
            Change::Create(_) => "create",
            Change::Update { .. } => "update",
            Change::Delete(_) => "delete",
        });
        findings
    })]);
    let none = json!(null);
    let good = json!({});
    let bad = json!({"data": 7});
    let going = json!({"data": 7, "metadata": {"deletionTimestamp": "2027-01-01T00:00:00Z"}});
    for (old, new, seen, code) in [
        (&none, &good, Some("create"), None),
        (&good, &good, Some("update"), None),
        (&good, &none, Some("delete"), None),
        (&bad, &good, Some("create"), None),
        (&bad, &none, None, None),
        (&going, &going, None, None),
        (&good, &bad, None, Some(400)),
    ] {
        let answer = response(&webhooks, json!({"oldObject": old, "object": new}));
        let found = (
            answer["warnings"][0].as_str(),
            answer["status"]["code"].as_u64(),
            &answer["allowed"],
        );
        assert_eq!(
            found,
            (seen, code, &json!(code.is_none())),
            "{old} to {new}"
        );
    }
}

#[tokio::test]
async fn a_refusal_has_the_form_of_the_api_servers_own() {
    let webhooks = served([Webhook::validation(|_: &Change<ConfigMap>| {
        let mut findings = Findings::default();
        findings.error("data.a", "too big");
        findings.error("data.b", "too small");
        findings
    })]);
    let cause = |field, why| json!({"reason": "FieldValueInvalid", "field": field, "message": why});
    let causes = [cause("data.a", "too big"), cause("data.b", "too small")];
    let status = json!({
        "status": "Failure",
        "code": 422,
        "reason": "Invalid",
        "message": "data.a: too big; data.b: too small",
        "details": {"kind": "ConfigMap", "name": "a", "causes": causes},
    });
    let found = response(&webhooks, json!({"name": "a", "object": {}}));
    assert_eq!(found, json!({"allowed": false, "status": status}));
}

#[tokio::test]
async fn a_panic_is_a_refusal_without_the_secrets_values() {
    let webhooks = served([Webhook::defaulting(|_: &mut Secret| panic!("saw hunter2"))]);
    let found = response(
        &webhooks,
        json!({"object": {"data": {"a": "aHVudGVyMg=="}}}),
    );
    let message = "the Secret webhook panicked: saw [redacted]";
    let status = json!({"status": "Failure", "code": 500, "message": message});
    assert_eq!(found, json!({"allowed": false, "status": status}));
}

fn spokes() -> [Webhook; 2] {
    [
        Webhook::conversion::<v1::Kind, v2::Kind>(),
        Webhook::conversion::<v3::Kind, v2::Kind>(),
    ]
}

fn convert(from: &str, spec: &Value, to: &str) -> Value {
    let version = format!("example.com/{from}");
    let object =
        json!({"apiVersion": version, "kind": "Box", "metadata": {"name": "a"}, "spec": spec});
    let request = json!({"desiredAPIVersion": format!("example.com/{to}"), "objects": [object]});
    response(&served(spokes()), request)
}

#[tokio::test]
async fn versions_reach_each_other_through_the_hub() {
    for (from, spec, to, expected) in [
        ("v1", json!({"size": 1}), "v2", json!({"volume": 1})),
        ("v2", json!({"volume": 1}), "v3", json!({"litres": 1})),
        (
            "v3",
            json!({"litres": 1, "note": "a"}),
            "v1",
            json!({"size": 1, "note": "a"}),
        ),
        (
            "v1",
            json!({"size": 1, "note": null}),
            "v3",
            json!({"litres": 1, "note": null}),
        ),
    ] {
        let found = convert(from, &spec, to);
        let object = &found["convertedObjects"][0];
        assert_eq!(found["result"], json!({"status": "Success"}));
        assert_eq!(object["apiVersion"], format!("example.com/{to}"));
        assert_eq!(object["spec"], expected);
    }
}

#[tokio::test]
async fn a_failed_conversion_names_the_object_and_the_cause() {
    for (size, to, cause) in [
        (0, "v2", "it is empty"),
        (1, "v9", "no conversion of Box covers example.com/v9"),
    ] {
        let message = format!("cannot convert \"a\" to example.com/{to}: {cause}");
        let found = convert("v1", &json!({"size": size}), to);
        assert_eq!(
            found["result"],
            json!({"status": "Failure", "message": message})
        );
    }
}

#[tokio::test]
async fn what_is_no_review_is_a_bad_request() {
    let [conversion, _] = spokes();
    for webhook in [conversion, Webhook::defaulting(|_: &mut Secret| {})] {
        let webhooks = served([webhook]);
        for body in [
            "",
            "[]",
            "{}",
            r#"{"request": {}}"#,
            r#"{"request": {"uid": 7}}"#,
        ] {
            let (status, why) = answer(&webhooks, body).unwrap_err();
            assert_eq!(status, StatusCode::BAD_REQUEST, "{body}");
            assert!(why.starts_with("this is not a review"), "{why}");
        }
    }
}

#[test]
fn registrations_that_contradict_each_other_are_refused() {
    let defaulter = || Webhook::defaulting(|_: &mut Secret| {});
    let validator = Webhook::validation(|_: &Change<Secret>| Findings::default());
    let first = Webhook::conversion::<v1::Kind, v2::Kind>;
    for (webhooks, is_valid) in [
        (spokes(), true),
        ([defaulter(), validator], true),
        ([defaulter(), defaulter()], false),
        ([first(), first()], false),
        (
            [first(), Webhook::conversion::<v2::Kind, v3::Kind>()],
            false,
        ),
        (
            [defaulter(), Webhook::conversion::<v1::Kind, v1::Kind>()],
            false,
        ),
    ] {
        let described = webhooks.each_ref().map(Webhook::describe);
        assert_eq!(check(&webhooks).is_ok(), is_valid, "{described:?}");
    }
}

#[test]
fn options_that_cannot_work_are_named() {
    let defaulter = || Webhook::defaulting(|_: &mut Secret| {});
    let validator = || Webhook::validation(|_: &Change<Secret>| Findings::default());
    let selector = FromIterator::from_iter([("tier", "a b")]);
    for (webhook, expected) in [
        (validator().on([]), "is on no operation"),
        (defaulter().on([Operation::Delete]), "nothing to default"),
        (defaulter().with_scale(), "only for a validator"),
        (
            validator().on([Operation::Create]).with_scale(),
            "that is on Update",
        ),
        (
            validator().with_scale_at("size"),
            "does not start with .spec.",
        ),
        (validator().timeout(seconds(31)), "from 1 to 30"),
        (validator().timeout(seconds(3) / 2), "whole seconds"),
        (validator().object_selector(selector), "no label can have"),
        (
            Webhook::conversion::<v1::Kind, v2::Kind>().timeout(seconds(1)),
            "only for admission",
        ),
    ] {
        let message = check(&[webhook]).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[tokio::test]
async fn an_async_validator_refuses_by_a_terminal_error_and_is_undecided_by_any_other() {
    async fn validate(_: Change<Secret>, admission: Admission) -> Result<Findings> {
        if admission.is_dry_run() {
            Err(Error::terminal("never hunter2"))
        } else {
            Err(Error::retry("not now, hunter2"))
        }
    }
    let webhooks = served([Webhook::async_validation(validate).on([Operation::Create])]);
    let secret = json!({"data": {"a": "aHVudGVyMg=="}});
    let refused = response(&webhooks, json!({"object": secret, "dryRun": true}));
    assert_eq!(refused["status"]["message"], "never [redacted]");

    let review = json!({"request": {"uid": "7", "object": secret}});
    let why = "the validation webhook of Secret cannot decide: not now, [redacted]";
    let undecided = (StatusCode::INTERNAL_SERVER_ERROR, why.to_owned());
    assert_eq!(answer(&webhooks, &review.to_string()), Err(undecided));

    let update = response(&webhooks, json!({"object": secret, "oldObject": secret}));
    assert_eq!(update, json!({"allowed": true}));
}

#[tokio::test]
async fn findings_repeat_no_value_of_the_secret_under_review() {
    let webhooks = served([Webhook::validation(|_: &Change<Secret>| {
        let mut findings = Findings::default();
        findings.error("data[hunter2]", "hunter2 is weak");
        findings.warn("hunter2 is old");
        findings
    })]);
    let secret = json!({"data": {"a": "aHVudGVyMg=="}});
    let found = response(&webhooks, json!({"object": secret}));
    assert_eq!(found["allowed"], false);
    assert!(!found.to_string().contains("hunter2"), "{found}");
}
