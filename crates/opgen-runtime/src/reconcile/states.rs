//! The author's shared values, one of each type.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::Arc,
};

use tokio::sync::SetOnce;

pub(crate) type AnyState = Arc<dyn Any + Send + Sync>;

#[derive(Default)]
pub(crate) struct States(HashMap<TypeId, SetOnce<AnyState>>);

impl States {
    pub fn insert(&mut self, id: TypeId, value: AnyState) {
        self.0.insert(id, SetOnce::new_with(Some(value)));
    }

    /// Makes room for a value that comes later. Returns false if that type has one already.
    pub fn expect(&mut self, id: TypeId) -> bool {
        self.0.insert(id, SetOnce::new()).is_none()
    }

    pub fn provide(&self, id: TypeId, value: AnyState) {
        if let Some(slot) = self.0.get(&id) {
            // `expect` lets only one provider through.
            let _ = slot.set(value);
        }
    }

    /// Whether there is a value, or will be.
    pub fn has(&self, id: TypeId) -> bool {
        self.0.contains_key(&id)
    }

    pub fn is_provided(&self, id: TypeId) -> bool {
        self.0.get(&id).is_some_and(SetOnce::initialized)
    }

    pub fn get<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let value = self.0.get(&TypeId::of::<T>())?.get()?;
        value.clone().downcast().ok()
    }

    pub async fn provided(&self, id: TypeId) {
        if let Some(slot) = self.0.get(&id) {
            slot.wait().await;
        }
    }
}
