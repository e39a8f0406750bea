//! Turns a panic in the author's code into a message.

use std::{
    any::Any,
    cell::RefCell,
    panic::{AssertUnwindSafe, catch_unwind},
};

use futures::FutureExt;

tokio::task_local! {
    static LOCATION: RefCell<String>;
}

/// Stops printing the panics that are caught here, as their text has not been redacted yet.
pub(crate) fn quiet_caught_panics() {
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let location = panic.location().map(|at| format!(" at {at}"));
        let noted = LOCATION.try_with(|slot| slot.replace(location.unwrap_or_default()));
        if noted.is_err() {
            print(panic);
        }
    }));
}

pub(crate) async fn caught<T>(work: impl Future<Output = T>) -> Result<T, String> {
    let work = AssertUnwindSafe(work).catch_unwind();
    let work = async { work.await.map_err(describe) };
    LOCATION.scope(RefCell::default(), work).await
}

pub(crate) fn caught_now<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    LOCATION.sync_scope(RefCell::default(), || {
        catch_unwind(AssertUnwindSafe(work)).map_err(describe)
    })
}

fn describe(payload: Box<dyn Any + Send>) -> String {
    let owned = payload.downcast_ref::<String>().map(String::as_str);
    let text = owned.or(payload.downcast_ref::<&str>().copied());
    let location = LOCATION.with(RefCell::take);
    format!("panicked{location}: {}", text.unwrap_or("no message"))
}
