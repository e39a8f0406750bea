//! The templates and the crates are embedded, so adding or removing a file must rebuild the binary.

fn main() {
    println!("cargo::rerun-if-changed=templates");
    println!("cargo::rerun-if-changed=crates/embedded");
}
