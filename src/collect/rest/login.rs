//! Logging in to a NodeManager with its own keys, and only at a socket that is proven to be its own.

use std::time::Instant;

use crate::collect::http::Credentials;
use crate::collect::kerberos::{self, Token};
use crate::collect::proc_dir::{ProcDir, Task};
use crate::collect::sockets::HeldListener;
use crate::facts::KerberosLogin;
use crate::ids::Uid;

pub struct OwnKeys<'a> {
    pub proc: &'a ProcDir,
    pub task: Task,
    pub uid: Option<Uid>,
    pub login: Option<&'a KerberosLogin>,
    pub proof: Option<&'a HeldListener>,
    pub local_only: bool,
}

impl Credentials for OwnKeys<'_> {
    fn check_server(&self) -> Result<(), String> {
        match self.proof {
            Some(listener) if listener.is_still_held(self.proc) => Ok(()),
            Some(_) => Err("it has closed its port".to_owned()),
            None => Err("only root or its own account can log in".to_owned()),
        }
    }

    fn token(&self, deadline: Instant) -> Result<Token, String> {
        if self.local_only {
            return Err("--local-only forbids asking the KDC".to_owned());
        }
        let login = self.login.ok_or("its configuration names no principal and keytab")?;
        let uid = self.uid.ok_or("its account is not known")?;
        kerberos::token(self.proc, self.task, uid, login, deadline)
    }
}
