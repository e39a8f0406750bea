//! Names inside free text: rewritten where that is certain, and listed where it is not.

mod word;

use std::collections::HashSet;

use self::word::{Word, first_word, words};
use super::{
    child::{Child, Piece},
    manifest::Place,
    names::{INSTANCE_LABEL, Names},
    references::Referenced,
    report::{Report, Topic},
};
use crate::formats::json::text;

/// How the name of a setting that holds a host ends.
const HOST_SETTINGS: &str = "addr address addresses addrs endpoint endpoints host hostname hosts server servers \
    service svc uri url";
/// Beside these words, a namespace is one of Kubernetes.
const KUBERNETES_WORDS: &str = "election k8s kube lease pod watch";
/// No rule looks further to either side, so time stays linear in the text.
const SIGHT: usize = 320;

pub struct Mentions<'a> {
    pub names: &'a Names,
    /// The keys and values of the input's labels, which stay as they are.
    pub labels: &'a HashSet<(String, String)>,
    /// Whether an object of the input names its namespace.
    pub is_home_named: bool,
}

#[derive(Default)]
struct Reading {
    pieces: Vec<Piece>,
    /// Kinds and names.
    certain: Vec<(String, String)>,
    /// Each with its line in the text.
    uncertain: Vec<(String, usize)>,
}

enum Meaning {
    /// With the kind and the name, the pieces, and how many bytes after the word they also stand for.
    Certain(Option<(String, String)>, Vec<Piece>, usize),
    Uncertain,
    Nothing,
}

/// Whether a program reads it, and not Kubernetes.
pub fn is_free_text(child: &Child, place: &Place) -> bool {
    let is_name = matches!(
        place.key(0),
        "image" | "name" | "key" | "kind" | "port" | "targetPort"
    );
    match place.keys[..] {
        [.., "labels" | "matchLabels" | "selector", _] => false,
        [.., "annotations", _] => true,
        ["subjects", "name"] => place.parent["kind"] != "ServiceAccount",
        ["data", _] => child.is("", "ConfigMap"),
        [.., "args" | "command" | "externalName"] | [.., "env" | "httpHeaders", "value"] => true,
        [.., "httpGet" | "tcpSocket", "host"]
        | [.., "dnsConfig", "searches"]
        | [.., "clientConfig", "url"] => true,
        _ => child.kind.is_custom && !is_name && !place.keys.contains(&"matchExpressions"),
    }
}

impl Mentions<'_> {
    pub fn follow(&self, child: &mut Child, referenced: &mut Referenced, report: &mut Report) {
        let mut texts = Vec::new();
        child.walk(|place, value| {
            if !value.is_string()
                || !is_free_text(child, place)
                || child.texts.contains_key(&place.pointer)
            {
                return;
            }
            let setting = match place.key(0) {
                "value" => text(&place.parent["name"]),
                "args" | "command" => place
                    .previous
                    .map(text)
                    .filter(|argument| argument.starts_with('-') && !argument.contains('='))
                    .unwrap_or_default(),
                key => key,
            };
            let reading = self.read(setting, text(value));
            let mut listed = HashSet::new();
            for (name, line) in reading
                .uncertain
                .iter()
                .filter(|(name, _)| listed.insert(name))
            {
                let line = text(value)
                    .trim_end()
                    .contains('\n')
                    .then(|| format!(", first on line {line}"));
                report.add(
                    Topic::Uncertain,
                    format!(
                        "{}: {name}{}",
                        child.place(&place.pointer),
                        line.unwrap_or_default()
                    ),
                );
            }
            referenced.found.extend(reading.certain);
            if reading
                .pieces
                .iter()
                .any(|piece| !matches!(piece, Piece::Literal(_)))
            {
                report.add(Topic::Rewritten, child.place(&place.pointer));
                texts.push((place.pointer.clone(), reading.pieces));
            }
        });
        child.texts.extend(texts);
    }

    fn read(&self, name: &str, text: &str) -> Reading {
        let mut reading = Reading::default();
        let words = words(text);
        // In nginx's configuration such a name is the upstream's, and not the Service's.
        let upstreams = words
            .windows(2)
            .filter(|pair| pair[0].1 == "upstream")
            .map(|pair| pair[1].1);
        let upstreams: HashSet<&str> = upstreams.collect();
        let mut done = 0;
        let mut seen = 0;
        let mut line = 1;
        let mut pod_end = None;
        let mut setting = (name, 0);
        for (start, word) in words {
            let end = start + word.len();
            let gap = text.get(setting.1..start).unwrap_or_default();
            if start < done {
                continue;
            }
            let before = &text[text.ceil_char_boundary(start.saturating_sub(SIGHT))..start];
            let after = &text[end..text.floor_char_boundary(end + SIGHT)];
            let is_assigned = gap.len() < 16
                && gap
                    .chars()
                    .all(|character| " \t=:\"'[,".contains(character));
            let word = Word {
                text: word,
                before,
                after,
                setting: setting.0,
                is_value: is_assigned
                    && after
                        .trim_start_matches([' ', '\t'])
                        .chars()
                        .next()
                        .is_none_or(|character| "\n\"',;]".contains(character)),
                follows_pod: pod_end.is_some_and(|end| end + 1 == start) && before.ends_with('.'),
            };
            pod_end = self.stateful_set_of(&word).map(|_| end);
            line += text[seen..start].matches('\n').count();
            seen = start;
            match self.meaning(&word, &upstreams) {
                Meaning::Certain(object, pieces, extra) => {
                    reading
                        .pieces
                        .push(Piece::Literal(text[done..start].to_owned()));
                    reading.pieces.extend(pieces);
                    reading.certain.extend(object);
                    done = end + extra;
                }
                Meaning::Uncertain if !self.names.are_kept => {
                    reading.uncertain.push((word.text.to_owned(), line))
                }
                _ => {}
            }
            // The items of `hosts=a,b` have one setting.
            setting = (
                if word.is_value && after.starts_with(',') {
                    setting.0
                } else {
                    word.text
                },
                end,
            );
        }
        reading.pieces.push(Piece::Literal(text[done..].to_owned()));
        reading
            .pieces
            .retain(|piece| *piece != Piece::Literal(String::new()));
        reading
    }

    fn meaning(&self, word: &Word, upstreams: &HashSet<&str>) -> Meaning {
        let names = self.names;
        let certain = |kind: &str, piece: Option<Piece>| {
            Meaning::Certain(
                Some((kind.to_owned(), word.text.to_owned())),
                Vec::from_iter(piece),
                0,
            )
        };
        let setting = word.setting.to_lowercase();
        if word.after.starts_with("://") || word.is_user_of_url() {
            return Meaning::Nothing;
        }
        if word.text == names.home && self.is_home(word) {
            return Meaning::Certain(None, vec![Piece::Namespace], 0);
        }
        if word.text == names.home && word.is_value && setting.ends_with("namespace") {
            let is_ours = self.is_home_named
                || setting == "namespace"
                || KUBERNETES_WORDS
                    .split(' ')
                    .any(|known| setting.contains(known));
            return if is_ours {
                Meaning::Certain(None, vec![Piece::Namespace], 0)
            } else {
                Meaning::Uncertain
            };
        }
        let is_selector = |key: &str| {
            word.before
                .strip_suffix('=')
                .is_some_and(|before| before.ends_with(key))
        };
        if Some(word.text) == names.release.as_deref()
            && is_selector(INSTANCE_LABEL)
            && !names.are_kept
        {
            return Meaning::Certain(None, vec![Piece::Instance], 0);
        }
        if let Some(set) = self.stateful_set_of(word) {
            let pieces = vec![
                names.own(set, false),
                Piece::Literal(word.text[set.len()..].to_owned()),
            ];
            let service = word
                .after
                .trim_start_matches(|character| character != '.' && character != ' ')
                .strip_prefix('.')
                .map(first_word);
            if names.without_release(set).is_some()
                || service.is_some_and(|service| names.has("Service", service))
            {
                return Meaning::Certain(None, pieces, 0);
            }
            return Meaning::Uncertain;
        }
        let kinds = names.kinds_of(word.text);
        if kinds.is_empty() && !names.is_derived(word.text) {
            return if self.is_service_link(word.text)
                || (word.is_value && names.may_be_derived(word.text))
            {
                Meaning::Uncertain
            } else {
                Meaning::Nothing
            };
        }
        if kinds.contains("Service")
            && let Some(meaning) = self.as_host(word, &setting, upstreams)
        {
            return meaning;
        }
        if word
            .before
            .ends_with(&format!("serviceaccount:{}:", names.home))
            && kinds.contains("ServiceAccount")
        {
            return certain("ServiceAccount", names.of("ServiceAccount", word.text));
        }

        let is_in_home = [&format!("{}/", names.home), "NAMESPACE)/", "NAMESPACE}/"]
            .iter()
            .any(|ending| word.before.ends_with(ending));
        let is_file = word
            .after
            .strip_prefix('.')
            .is_some_and(|rest| rest.starts_with(char::is_alphanumeric));
        if !is_in_home
            && (word.before.ends_with(['/', '.', '$', '{']) && !word.before.ends_with("://")
                || word.after.starts_with('/')
                || is_file)
        {
            let starts_path =
                word.after.starts_with('/') && !word.before.ends_with(['.', '$', '{']);
            let may_be_host = !word.before.ends_with('/')
                && (names.without_release(word.text).is_some()
                    || (starts_path && kinds.contains("Service")));
            return if may_be_host || word.follows_one_of(&kinds) {
                Meaning::Uncertain
            } else {
                Meaning::Nothing
            };
        }
        let key = word.before.strip_suffix('=').map(|rest| {
            rest.rsplit([' ', ',', '"', '\'', '='])
                .next()
                .unwrap_or(rest)
        });
        if key.is_some_and(|key| {
            self.labels
                .contains(&(key.to_owned(), word.text.to_owned()))
        }) {
            return Meaning::Uncertain;
        }
        let hinted = self.hinted_kind(&kinds, &setting);
        if is_in_home
            || names.without_release(word.text).is_some()
            || (hinted.is_some() && word.is_value)
        {
            let mut all = Vec::from_iter(kinds.iter().copied());
            all.sort_by_key(|kind| {
                (
                    names.is_outside(kind, word.text),
                    *kind == "Secret",
                    *kind != "Service",
                    *kind,
                )
            });
            return match hinted.or(all.first().copied().filter(|_| !setting.contains("secret"))) {
                Some(kind) => certain(kind, names.of(kind, word.text)),
                None => certain("", Some(names.own(word.text, false))),
            };
        }
        if ["Service", "ConfigMap", "Secret"]
            .iter()
            .any(|kind| kinds.contains(kind))
            || names.may_be_derived(word.text)
        {
            Meaning::Uncertain
        } else {
            Meaning::Nothing
        }
    }

    /// For the name of a Service.
    fn as_host(&self, word: &Word, setting: &str, upstreams: &HashSet<&str>) -> Option<Meaning> {
        let names = self.names;
        let is_in_url = word.is_host_of_url();
        let has_port = |after: &str| {
            let port = after
                .strip_prefix(':')
                .and_then(|rest| first_word(rest).parse().ok());
            port.is_some_and(|port| names.has_port(word.text, port))
        };
        let is_after_pod = word.follows_pod
            || word.before.ends_with(").")
            || word.before.ends_with("}.")
            || word.before.ends_with("*.");
        let starts_well = is_in_url
            || is_after_pod
            || word.before.ends_with("//")
            || !word.before.ends_with(['/', '.', '$', '{']);
        let mut pieces = Vec::from_iter(names.of("Service", word.text));
        let mut extra = 0;
        let domain = word.after.strip_prefix('.').filter(|rest| {
            rest.starts_with(|character: char| character.is_alphanumeric() || character == '$')
        });
        let is_certain = match domain {
            Some(domain) if first_word(domain) == names.home => {
                let rest = &domain[names.home.len()..];
                pieces.extend([Piece::Literal(".".to_owned()), Piece::Namespace]);
                extra = 1 + names.home.len();
                rest.starts_with(".svc") || (starts_well && !rest.starts_with('.'))
            }
            Some(domain) => {
                let rest = domain.split_once('.').map_or("", |(_, rest)| rest);
                match (domain.starts_with('$'), first_word(rest) == "svc") {
                    (false, true) => return Some(Meaning::Uncertain),
                    (false, false)
                        if starts_well && has_port(&domain[first_word(domain).len()..]) =>
                    {
                        return Some(Meaning::Uncertain);
                    }
                    (is_variable, is_service) => is_variable && is_service,
                }
            }
            None => {
                let is_value =
                    word.is_value || (word.before.ends_with('=') && word.after.starts_with(' '));
                let is_setting = is_value
                    && HOST_SETTINGS
                        .split(' ')
                        .any(|ending| setting.ends_with(ending));
                let is_host =
                    (is_in_url && !upstreams.contains(word.text)) || is_after_pod || is_setting;
                starts_well && (is_host || has_port(word.after))
            }
        };
        is_certain.then(|| {
            Meaning::Certain(
                Some(("Service".to_owned(), word.text.to_owned())),
                pieces,
                extra,
            )
        })
    }

    fn is_home(&self, word: &Word) -> bool {
        let object = word.after.strip_prefix('/').map(first_word);
        word.before.ends_with("serviceaccount:")
            || word.before.ends_with("serviceaccounts:")
            || (word.after.starts_with(".svc") && !word.before.ends_with('.'))
            || object.is_some_and(|object| {
                !word.before.ends_with('/')
                    && (!self.names.kinds_of(object).is_empty() || self.names.is_derived(object))
            })
    }

    /// For `db-0`, and for `db-$i`.
    fn stateful_set_of<'a>(&self, word: &Word<'a>) -> Option<&'a str> {
        let numbered = word
            .text
            .rsplit_once('-')
            .filter(|(_, number)| number.bytes().all(|byte| byte.is_ascii_digit()));
        let counted = ["-$", "-{", "-%"]
            .iter()
            .any(|start| word.after.starts_with(start))
            .then_some(word.text);
        let set = counted.or(numbered.map(|(stem, _)| stem))?;
        let is_in_path = word.before.ends_with('/') && !word.before.ends_with("://");
        (self.names.has("StatefulSet", set) && !is_in_path).then_some(set)
    }

    /// Kubernetes gives each pod variables such as `REDIS_SERVICE_HOST`.
    fn is_service_link(&self, word: &str) -> bool {
        let service = word
            .split_once("_SERVICE_")
            .filter(|(_, rest)| *rest == "HOST" || rest.starts_with("PORT"));
        service.is_some_and(|(name, _)| {
            self.names
                .has("Service", &name.to_lowercase().replace('_', "-"))
        })
    }

    /// The kind that a setting such as `--configmap` or `TLS_SECRET_NAME` asks for.
    fn hinted_kind<'a>(&self, kinds: &HashSet<&'a str>, setting: &str) -> Option<&'a str> {
        let setting = setting.replace(['-', '_'], "");
        let setting = setting.strip_suffix("name").unwrap_or(&setting);
        let is_meant = |kind: &&str| match *kind {
            "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration" => {
                setting.contains("webhook")
            }
            kind => setting.ends_with(&kind.to_lowercase()),
        };
        kinds.iter().copied().filter(is_meant).max()
    }
}

#[cfg(test)]
mod tests;
