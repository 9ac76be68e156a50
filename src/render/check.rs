//! The answer of `yreap check`, in words.

use crate::assessment::check::{Answer, Check, CheckedContainer, Fate, Question};

pub fn render(check: &Check) -> String {
    let mut lines = vec![headline(check)];
    for reason in &check.reasons {
        let mark = match reason.answer {
            Answer::No => "no",
            Answer::CannotTell => "?",
            Answer::Yes => "ok",
        };
        lines.push(format!("  {mark:<3} {}", reason.text));
    }
    let named: Vec<&CheckedContainer> = check.containers.iter().filter(|it| it.fate != Some(Fate::Survives)).collect();
    for group in named.chunk_by(|one, other| (one.fate, &one.why) == (other.fate, &other.why)) {
        let why = group[0].why.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        lines.push(format!("\n{}{why}", group[0].fate.map_or("Still here", heading)));
        for container in group {
            let user = container.user.as_deref().unwrap_or("-");
            lines.push(format!("  {}  {}  {user}", container.id, container.status));
        }
    }
    lines.join("\n") + "\n"
}

fn headline(check: &Check) -> String {
    let host = &check.host;
    match (check.check, check.answer) {
        (Question::Restart, Answer::Yes) => {
            format!("Yes: restarting the NodeManager on {host} would cost no container.")
        }
        (Question::Restart, Answer::No) => format!("No: restarting the NodeManager on {host} would do harm."),
        (Question::Restart, Answer::CannotTell) => {
            format!("Cannot tell whether the containers on {host} would survive a restart of the NodeManager.")
        }
        (Question::Empty, Answer::Yes) => format!("Yes: nothing of YARN's jobs is left on {host}."),
        (Question::Empty, Answer::No) => format!("No: {host} is not empty."),
        (Question::Empty, Answer::CannotTell) => format!("Cannot tell whether {host} is empty."),
    }
}

fn heading(fate: Fate) -> &'static str {
    match fate {
        Fate::Leaks => "Would leak",
        Fate::Killed => "Would be killed",
        Fate::Unknown => "Cannot tell",
        Fate::AlreadyOrphaned => "Orphaned already",
        Fate::Stopping => "Stopping",
        Fate::Survives => "Would survive",
    }
}
