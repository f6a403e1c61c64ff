#[test]
fn passes() {
    assert_eq!(std::env::consts::ARCH, "aarch64");
}

#[test]
fn fails() {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    panic!("this fails on purpose, on the host {host}");
}

#[test]
#[ignore = "needs a GPU"]
fn skipped() {}
