//! A test runner that gives each test a sandbox of its own.

use std::path::Path;

use libtest_mimic::{Arguments, Trial};

use crate::sandbox::Sandbox;

const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(600);

pub type Case = (&'static str, fn(&Sandbox));

/// The cases of a module. One that is left out of the list is dead code, which fails the lint.
#[macro_export]
macro_rules! cases {
    ($($case:ident),* $(,)?) => {
        pub const CASES: &[$crate::suite::Case] = &[$((concat!(module_path!(), "::", stringify!($case)), $case)),*];
    };
}

/// `threads` is how many run at once unless the command line says otherwise.
pub fn run(yreap: &'static str, threads: usize, modules: &[&[Case]]) {
    let cases = modules.concat();
    if let Some(sandbox) = Sandbox::entered() {
        std::thread::spawn(|| {
            std::thread::sleep(TIME_LIMIT);
            eprintln!("the test did not end in {TIME_LIMIT:?}");
            std::process::exit(1);
        });
        let name = std::env::args().nth(1).unwrap();
        return cases.iter().find(|case| case.0 == name).unwrap().1(&sandbox);
    }
    let mut arguments = Arguments::from_args();
    arguments.test_threads.get_or_insert(threads);
    let shows_output = arguments.nocapture;
    let trial = |(name, _): Case| {
        Trial::test(name, move || {
            if !rustix::process::geteuid().is_root() {
                return Err("these tests need root, for several accounts and cgroups; use tests/run".into());
            }
            let output = Sandbox::command(Some(Path::new(yreap)))
                .arg(name)
                .output()
                .map_err(|error| format!("cannot run unshare: {error}"))?;
            let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            if shows_output {
                println!("{printed}");
            }
            if output.status.success() { Ok(()) } else { Err(printed.into()) }
        })
    };
    libtest_mimic::run(&arguments, cases.into_iter().map(trial).collect()).exit();
}
