use crate::support::{operators::MYAPP, *};

#[test]
fn the_reference_names_every_flag_of_the_operator() {
    let help = MYAPP.project.run(&MYAPP.executable, "--help").ok().stdout;
    assert_names_every_flag("docs/operating.md", &help);
}
