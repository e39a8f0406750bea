//! The templates are embedded, so adding or removing one must rebuild the binary.

fn main() {
    println!("cargo::rerun-if-changed=templates");
}
