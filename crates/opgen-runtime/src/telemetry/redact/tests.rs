use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde_json::{Value, json};

use super::Redactor;
use crate::model::kind::Kind;

fn holding(values: &[&str]) -> Value {
    let entries = values
        .iter()
        .map(|value| (*value, BASE64_STANDARD.encode(value)));
    json!({"data": entries.collect::<Value>()})
}

#[test]
fn every_spelling_of_a_value_is_blanked() {
    let cases: [(&[&str], &str, &str); 9] = [
        (
            &["hunter2"],
            "a hunter2 b hunter2",
            "a [redacted] b [redacted]",
        ),
        (&["hunter2"], "sent aHVudGVyMg==", "sent [redacted]"),
        (&["hunter2\n"], "as hunter2.", "as [redacted]."),
        (&["a\"b\\c"], r#"got "a\"b\\c""#, r#"got "[redacted]""#),
        (&["abcd"], "bytes [97, 98, 99, 100]", "bytes [redacted]"),
        (
            &["pass", "password1"],
            "password1 pass",
            "[redacted] [redacted]",
        ),
        (&["pässwörd"], "é pässwörd é", "é [redacted] é"),
        (&["abc", ""], "abc is too short", "abc is too short"),
        (&[], "nothing is known", "nothing is known"),
    ];
    for (values, text, expected) in cases {
        let mut redactor = Redactor::default();
        redactor.learn(&Kind::of::<Secret>(), || holding(values));
        assert_eq!(redactor.redact(text), expected);
    }
}

#[test]
fn a_value_stays_only_where_it_is_part_of_an_objects_name() {
    let mut redactor = Redactor::default();
    redactor.learn(&Kind::of::<Secret>(), || {
        holding(&["shop", "shop-db-x9f", "hunter2"])
    });
    redactor.learn_name(&"shop-db".into());
    redactor.learn_unless_secret(&"hunter2".into());
    redactor.learn_unless_secret(&"shop-tls".into());
    for (text, expected) in [
        (
            "Pod shop-db-0 of home/shop-db: user shop",
            "Pod shop-db-0 of home/shop-db: user [redacted]",
        ),
        ("shop-dbx, shop-db-x9f", "[redacted]-dbx, [redacted]"),
        ("no hunter2, no shop-tls", "no [redacted], no shop-tls"),
    ] {
        assert_eq!(redactor.redact(text), expected);
    }
}

#[test]
fn a_condition_keeps_its_form() {
    let mut redactor = Redactor::default();
    redactor.learn(&Kind::of::<Secret>(), || holding(&["hunter2"]));
    let mut status = json!({"conditions": [{"reason": "Nothunter2", "message": "not hunter2"}, 1]});
    redactor.redact_new_messages(&mut status, &json!(null));
    assert_eq!(
        status,
        json!({"conditions": [{"reason": "NotRedacted", "message": "not [redacted]"}, 1]})
    );
}

#[test]
fn other_kinds_are_not_even_parsed() {
    let mut redactor = Redactor::default();
    redactor.learn(&Kind::of::<ConfigMap>(), || panic!("it was parsed"));
    assert_eq!(redactor.redact("hunter2"), "hunter2");
}

#[test]
fn a_task_forgets_only_values_that_it_read_long_ago() {
    let mut redactor = Redactor::long_lived();
    for number in 0..10_000 {
        redactor.learn_value(format!("token-{number}-").as_bytes());
    }
    let redacted = redactor.redact("token-0- token-9000- token-9999-");
    assert_eq!(redacted, "token-0- [redacted] [redacted]");
}

fn redacted(value: &str, text: &str) -> String {
    let mut redactor = Redactor::default();
    redactor.learn(&Kind::of::<Secret>(), || holding(&[value]));
    redactor.redact(text)
}

#[test]
fn a_part_of_a_value_is_blanked() {
    let cases = [
        ("first line\r\nsecond line\n", "second line"),
        (r#"{"user":"app","password":80417733}"#, "80417733"),
        (r#"{"a":{"b":["one!","hunter2"]}}"#, "hunter2"),
        (r#"{"password": "say \"a, b\" \u00e9"}"#, r#"say "a, b" é"#),
        (r#"{"key":"BEGIN\nMIIEvQ\nEND"}"#, "MIIEvQ"),
        (r#"{"password": hunter2, "broken"#, "hunter2"),
        ("db:\n  password: open sesame # ours\n", "open sesame"),
        ("db: {password: hunter2, user: app}", "hunter2"),
        ("passwords:\n- hunter2\n- other\n", "hunter2"),
        ("password: 'it''s me'", "it's me"),
        ("password: 0x1F2F3", "127731"),
        ("[db]\npassword = \"hunter2\" # ours\n", "hunter2"),
        ("pin = 80_417_733", "80417733"),
        ("pins = [4711, 8041]", "8041"),
        ("USER=app\nexport PASSWORD=a=b;c d\n", "a=b;c d"),
        ("host=db password=hunter2 user=app", "hunter2"),
        ("Server=db;Password=open sesame;User=app", "open sesame"),
        ("requirepass sesame\nport 1", "sesame"),
        ("machine db login app password sesame", "sesame"),
        ("<login><password>sesame</password></login>", "sesame"),
        ("db:5432:shop:app:sesame", "sesame"),
        ("postgres://app:sesame@db/shop", "sesame"),
        ("redis://:p%40ss%2Fword@db", "p@ss/word"),
        ("amqp://app:p@ss:w/rd@db", "p@ss:w/rd"),
        ("https://sesame@git.example.com/a", "sesame"),
        (
            "jdbc:mysql://db/shop?user=app&password=sesame&a=b",
            "sesame",
        ),
        ("app:sesame@tcp(db:3306)/shop", "sesame"),
        (r#"{"url": "postgres://app:sesame@db"}"#, "sesame"),
        (r#"{"auths":{"r":{"auth":"YXBwOnNlc2FtZQ=="}}}"#, "sesame"),
    ];
    let missed = cases
        .iter()
        .filter(|(value, part)| redacted(value, &format!("got {part}.")) != "got [redacted].");
    assert_eq!(Vec::from_iter(missed), [&("", ""); 0]);
}

#[test]
fn an_encoded_copy_is_blanked() {
    let value = r#"{"password": "p@ss/wörd?>"}"#;
    let in_base64 = |text: &str| BASE64_STANDARD.encode(text);
    let copies = [
        in_base64("p@ss/wörd?>"),
        in_base64("a:p@ss/wörd?>"),
        in_base64("ab:p@ss/wörd?>\n"),
        in_base64("abc:p@ss/wörd?>"),
        in_base64(&in_base64("p@ss/wörd?>")),
        base64::prelude::BASE64_URL_SAFE_NO_PAD.encode("p@ss/wörd?>"),
        "704073732f77c3b672643f3e".to_owned(),
        "704073732F77C3B672643F3E".to_owned(),
        "p%40ss%2Fw%C3%B6rd%3F%3E".to_owned(),
        "p@ss/w%c3%b6rd?%3e".to_owned(),
        r"p@ss\/w\u00f6rd?\u003e".to_owned(),
        "p@ss/wörd?>".escape_default().to_string(),
        "p@ss/wörd?>".as_bytes().escape_ascii().to_string(),
        format!("{:?}", "p@ss/wörd?>".as_bytes()),
        format!("{:#?}", "p@ss/wörd?>".as_bytes()),
    ];
    let missed = copies
        .iter()
        .filter(|copy| redacted(value, &format!("got {copy}.")) != "got [redacted].");
    assert_eq!(Vec::from_iter(missed), [""; 0]);
}

#[test]
fn a_binary_key_is_blanked_in_any_encoding() {
    let mut redactor = Redactor::default();
    redactor.learn_value(&[0xff, 0xfe, 0x80, 0x0a, 0x90, 0xc0]);
    assert_eq!(
        redactor.redact("//6ACpDA fffe800a90c0 [255, 254, 128, 10, 144, 192] [255, 254, 1, 2]"),
        "[redacted] [redacted] [redacted] [255, 254, 1, 2]"
    );
}

#[test]
fn a_parsers_complaint_repeats_no_number() {
    for number in ["123", "-80417733", "8041.77330", "80417733804177338041773"] {
        let value = format!(r#"{{"password": {number}}}"#);
        let error = serde_json::from_str::<BTreeMap<String, String>>(&value).unwrap_err();
        let message = redacted(&value, &error.to_string());
        assert!(
            message.contains("`[redacted]`, expected a string"),
            "{message}"
        );
    }
}

#[test]
fn a_token_is_blanked_where_it_is_cut_short() {
    let token = "eyJhbGciOiJSUzI1NiIsImtpZCI6Ik5vdEFSZWFsS2V5";
    let cut = format!("2 | token: {}…", &token[..25]);
    assert_eq!(
        redacted(&format!("a: b\ntoken: {token}"), &cut),
        "2 | token: [redacted]…"
    );
}

#[test]
fn what_is_not_secret_stays_readable() {
    let value = "kind: Config\ntls: true\nreplicas: 3\npassword: x\nurl: postgres://app:sesame@db-host/shop";
    let text =
        "ConfigMap has 3 fields: password is missing, tls is true, and postgres at db-host is down";
    assert_eq!(redacted(value, text), text);
}

#[test]
fn a_message_of_the_authors_status_is_blanked_and_its_data_is_not() {
    let mut redactor = Redactor::default();
    redactor.learn_value(b"shop");
    let status =
        |word: &str| json!({"user": "shop", "lastError": word, "nodes": [{"message": word}]});
    let mut written = status("shop");
    redactor.redact_new_messages(&mut written, &json!(null));
    assert_eq!(written, status("[redacted]"));
}

#[test]
fn no_mixture_of_quotes_escapes_and_wide_characters_panics() {
    let pieces = [
        "\"", "'", "\\", "\\u", "{", "}", "[", "]", "%", "%C3", "é", "𝄞", "0x", "12", ",", " ",
        "=", ":", "://", "@", "+", "\n", "YWJjZA", "\\x", "d83d", "<", ">",
    ];
    let mut state = 1_usize;
    let mut draw = || {
        let drawn = (0..12).map(|_| {
            state = state * 48_271 % 0x7fff_ffff;
            pieces[state % pieces.len()]
        });
        drawn.collect::<String>()
    };
    for _ in 0..2000 {
        let value = draw();
        let text = format!("{} {value} {}", draw(), draw());
        assert!(!redacted(&value, &text).contains(value.trim()), "{value:?}");
    }
}
