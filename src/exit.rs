use std::process::ExitCode;

use crate::report::nagios;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Success,
    Failure,
    Usage,
    Nagios(nagios::State),
}

impl Exit {
    pub fn success_if(condition: bool) -> Exit {
        if condition { Exit::Success } else { Exit::Failure }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> ExitCode {
        ExitCode::from(match exit {
            Exit::Success | Exit::Nagios(nagios::State::Ok) => 0,
            Exit::Failure | Exit::Nagios(nagios::State::Warning) => 1,
            Exit::Nagios(nagios::State::Critical) => 2,
            // Not clap's usual 2, which Nagios would read as CRITICAL.
            Exit::Usage | Exit::Nagios(nagios::State::Unknown) => 3,
        })
    }
}
