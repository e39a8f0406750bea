//! Finds the labels that always come together, so that each group is written once.

use std::collections::{BTreeMap, HashMap};

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use crate::{
    formats::json::pointer_to,
    rust::identifiers::{self, Scope},
    scaffold::application::{child::Child, labels::pairs},
};

type Pair = (String, String);

/// Their values tell best what a group is for.
const TELLING_KEYS: [&str; 6] = ["component", "role", "tier", "name", "app", "k8s-app"];

pub struct LabelGroups {
    groups: Vec<(Ident, Vec<Pair>)>,
    by_pair: HashMap<Pair, usize>,
}

/// Those of the map at `pointer` that are the same in every instance.
pub fn constant_pairs(child: &Child, pointer: &str) -> Vec<Pair> {
    let is_constant = |(key, _): &Pair| {
        let pointer = pointer_to(pointer, key);
        !child.texts.contains_key(&pointer) && !child.fields.contains_key(&pointer)
    };
    pairs(child.at(pointer)).filter(is_constant).collect()
}

impl LabelGroups {
    pub fn new(children: &[Child]) -> Self {
        let maps = children.iter().flat_map(|child| {
            child
                .labels
                .iter()
                .map(|pointer| constant_pairs(child, pointer))
        });
        let (mut places, mut count) = (BTreeMap::<Pair, Vec<usize>>::new(), 0);
        for (index, map) in maps.enumerate() {
            count += usize::from(!map.is_empty());
            map.into_iter()
                .for_each(|pair| places.entry(pair).or_default().push(index));
        }
        let mut together: BTreeMap<Vec<usize>, Vec<Pair>> = BTreeMap::new();
        for (pair, places) in places.into_iter().filter(|(_, found)| found.len() > 1) {
            together.entry(places).or_default().push(pair);
        }
        let mut together = Vec::from_iter(together);
        together.sort_by_key(|(places, _)| std::cmp::Reverse(places.len()));
        let mut scope = Scope::default();
        let mut by_pair = HashMap::new();
        let groups = together
            .into_iter()
            .enumerate()
            .map(|(index, (places, group))| {
                by_pair.extend(group.iter().map(|pair| (pair.clone(), index)));
                let words = if places.len() == count {
                    vec!["shared".to_owned()]
                } else {
                    words_for(&group)
                };
                let names = words
                    .iter()
                    .map(|word| identifiers::field(&format!("{word} labels")).to_uppercase());
                (
                    format_ident!("{}", scope.take(&Vec::from_iter(names))),
                    group,
                )
            });
        let groups = groups.collect();
        Self { groups, by_pair }
    }

    /// The groups among `labels`, and the rest.
    pub fn split(&self, labels: Vec<Pair>) -> (Vec<&Ident>, Vec<Pair>) {
        let groups = std::collections::BTreeSet::from_iter(
            labels.iter().filter_map(|pair| self.by_pair.get(pair)),
        );
        let rest = labels
            .iter()
            .filter(|pair| !self.by_pair.contains_key(pair))
            .cloned()
            .collect();
        (
            groups
                .into_iter()
                .map(|index| &self.groups[*index].0)
                .collect(),
            rest,
        )
    }

    pub fn constants(&self) -> impl Iterator<Item = TokenStream> {
        self.groups.iter().map(|(name, labels)| {
            let labels = slice_of(labels);
            quote!(pub const #name: Labels = #labels;)
        })
    }
}

pub fn slice_of(labels: &[Pair]) -> TokenStream {
    let pairs = labels.iter().map(|(key, value)| quote!((#key, #value)));
    quote!(&[#(#pairs),*])
}

/// Best first.
fn words_for(group: &[Pair]) -> Vec<String> {
    let short = |key: &str| key.rsplit('/').next().unwrap_or_default().to_owned();
    let telling = TELLING_KEYS
        .iter()
        .find_map(|wanted| group.iter().find(|(key, _)| short(key) == *wanted));
    match (telling, group.first()) {
        (Some((key, value)), _) => vec![value.clone(), format!("{value} {}", short(key))],
        (None, Some((key, value))) => vec![short(key), format!("{} {value}", short(key))],
        (None, None) => Vec::new(),
    }
}
