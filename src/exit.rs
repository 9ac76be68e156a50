use std::process::ExitCode;

use crate::assessment::Health;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success,
    Failure,
    Usage,
    Nagios(Health),
}

impl Exit {
    pub fn success_if(condition: bool) -> Exit {
        if condition { Exit::Success } else { Exit::Failure }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Success | Exit::Nagios(Health::Ok) => 0,
            Exit::Failure | Exit::Nagios(Health::Warning) => 1,
            Exit::Nagios(Health::Critical) => 2,
            // Not clap's usual 2, which Nagios would read as CRITICAL.
            Exit::Usage | Exit::Nagios(Health::Unknown) => 3,
        })
    }
}
