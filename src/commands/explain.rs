//! `yreap explain`.

use serde::Serialize;

use super::{Outcome, console};
use crate::assessment::{Container, Report};
use crate::cli::{Cli, ExplainArgs};
use crate::collect::process_detail;
use crate::collect::timed_reader::TimedReader;
use crate::exit::Exit;
use crate::facts::ProcessDetails;
use crate::ids::{Subject, Target, TaskAttempt};
use crate::record::Source;
use crate::render::explain::{self, Answer};
use crate::render::history;
use crate::render::saved::Fleet;
use crate::scan::impact::{Depth, Impact};
use crate::scan::owners::Interest;
use crate::scan::{LivenessChecks, Scanner};
use crate::text::human;

/// What was found of one argument. Its serialized form is part of `explain --json`, and is public.
#[derive(Serialize)]
struct Explanation<'a> {
    target: String,
    found: bool,
    /// Why nothing was found, or how the target was understood.
    note: Option<String>,
    hosts: Vec<Answer<'a>>,
}

/// A target to look up, and how it was arrived at if that is not plain.
struct Question {
    asked: String,
    target: Target,
    note: Option<String>,
}

pub fn run(cli: &Cli, arguments: &ExplainArgs) -> Outcome {
    if cli.from.is_empty() { on_this_host(cli, arguments) } else { in_saved_reports(cli, arguments) }
}

fn on_this_host(cli: &Cli, arguments: &ExplainArgs) -> Outcome {
    let pid_of = |subject: &Subject| if let Subject::Target(target) = subject { target.pid() } else { None };
    let pids = arguments.targets.iter().filter_map(pid_of).collect();
    let mut scanner = Scanner::new(cli.scan_options(LivenessChecks::Only(pids)))?;
    let mut report = scanner.scan_and_recheck()?;
    let (proc, mut impact) = (scanner.proc(), Impact::new(scanner.proc()));

    let runs_task = |task: &TaskAttempt| {
        let containers: Vec<&Container> = report.matching(Target::Application(task.application)).collect();
        impact.first_with_argument(&containers, &task.id).map(|container| Target::Container(container.id))
    };
    let questions: Vec<Question> = arguments.targets.iter().map(|subject| question(subject, runs_task)).collect();
    let mut named: Vec<&Container> = questions.iter().flat_map(|it| explain::containers(&report, it.target)).collect();
    named.dedup_by_key(|container| container.launch_key());
    let applications: Vec<_> = named.iter().map(|container| container.application_id).collect();
    scanner.ask_about_owners(&report, Interest::Only(&applications));
    let footprints = impact.inspect(&named, Depth::Full, cli.timeout);
    report.apply(|key| footprints.get(&key));
    scanner.add_owners(&mut report, Interest::Only(&applications));

    let explain = |question: Question| {
        let exists = question.target.pid().is_some_and(|pid| proc.process(pid, &mut Vec::new()).is_ok());
        match Answer::find(&report, question.target) {
            Some(answer) => question.answered(vec![answer]),
            None => match in_history(cli, question.target).filter(|_| !exists) {
                Some(past) => Explanation { found: true, ..question.unanswered(|_| past) },
                None => Explanation { found: exists, ..question.unanswered(|it| not_here(it, exists, &report)) },
            },
        }
    };
    let explanations: Vec<Explanation> = questions.into_iter().map(explain).collect();
    conclude(arguments, &explanations, report.coverage.complete, || {
        let answers = || explanations.iter().flat_map(|explanation| &explanation.hosts);
        let subjects: Vec<_> = answers().flat_map(Answer::subjects).collect();
        let details = process_detail::read(proc.clone(), &subjects, &TimedReader::new(cli.timeout));
        let mut sections = Vec::new();
        for explanation in &explanations {
            sections.extend(explanation.note.iter().map(|note| format!("{note}\n")));
            sections.extend(explanation.hosts.iter().map(|answer| answer.render(&details)));
        }
        sections.extend((!report.coverage.complete).then(|| explain::caveats(&report)));
        sections
    })
}

/// A store that cannot be read must not stop the rest of the answer.
fn in_history(cli: &Cli, target: Target) -> Option<String> {
    let past = history::explain_gone(Source::new(&cli.state_dir()).history().ok()?, target)?;
    Some(past.trim_end().to_owned())
}

fn not_here(target: Target, exists: bool, report: &Report) -> String {
    match (target, report.coverage.complete) {
        (Target::Process(pid), true) if exists => format!("Pid {pid} is not part of any YARN container."),
        (Target::Process(pid), true) => {
            format!("There is no process with pid {pid}, so it is not part of any YARN container.")
        }
        (_, true) => format!("{target} has no processes on this host."),
        (_, false) => format!("No YARN container was found for {target}, but the scan was incomplete."),
    }
}

fn in_saved_reports(cli: &Cli, arguments: &ExplainArgs) -> Outcome {
    let fleet = Fleet::load(&cli.from, cli.freshness())?;
    let (reports, caveats) = (&fleet.reports, fleet.caveats());
    let incomplete: Vec<&Report> = reports.iter().filter(|report| !report.coverage.complete).collect();
    let is_complete = incomplete.is_empty() && caveats.is_empty();
    let explain = |subject| {
        let question = question(subject, |_| None);
        let answers: Vec<Answer> = reports.iter().filter_map(|report| Answer::find(report, question.target)).collect();
        match (answers.is_empty(), is_complete) {
            (false, _) => question.answered(answers),
            (true, true) => {
                question.unanswered(|it| format!("{it} is not part of any YARN container in the saved reports."))
            }
            (true, false) => question.unanswered(|it| format!("{it} was not found, but it may have been missed.")),
        }
    };
    let explanations: Vec<Explanation> = arguments.targets.iter().map(explain).collect();
    let exit = conclude(arguments, &explanations, is_complete, || {
        let mut sections: Vec<String> = explanations.iter().flat_map(across_hosts).collect();
        // An answer comes with the gaps of its own report. These are the reports that may have missed a target.
        let is_in_every_answer = reports.len() == 1 && explanations.iter().all(|explanation| explanation.found);
        if !is_in_every_answer {
            sections.extend(incomplete_scans(&incomplete));
        }
        sections.extend((!caveats.is_empty()).then(|| caveats.join("\n") + "\n"));
        sections
    })?;
    if arguments.json {
        caveats.iter().for_each(|caveat| console::complain(caveat));
    }
    Ok(if fleet.unread.is_empty() { exit } else { Exit::Failure })
}

fn incomplete_scans(reports: &[&Report]) -> Option<String> {
    match reports {
        [] => None,
        [report] => Some(format!("The scan of {} was incomplete.\n{}", report.host, explain::caveats(report))),
        _ => Some(format!("The scans of {} were incomplete.\n", human::list(reports.iter().map(|it| &it.host)))),
    }
}

/// On several hosts it starts with the list of them, and only those with trouble are shown in full.
fn across_hosts(explanation: &Explanation) -> Vec<String> {
    let mut sections = Vec::from_iter(explanation.note.iter().map(|note| format!("{note}\n")));
    let is_on_several = explanation.hosts.len() > 1;
    if is_on_several {
        let list: String = explanation.hosts.iter().map(|answer| format!("  {}\n", answer.summary())).collect();
        sections.push(format!("{} is in {} reports:\n{list}", explanation.target, explanation.hosts.len()));
    }
    for answer in explanation.hosts.iter().filter(|answer| !is_on_several || answer.is_troubled()) {
        let text = answer.render(&ProcessDetails::new()) + &explain::caveats(answer.report);
        sections.push(format!("On {} at {}:\n{text}", answer.host, answer.generated_at));
    }
    sections
}

/// `runs_task` finds the container that runs a task attempt.
fn question(subject: &Subject, runs_task: impl Fn(&TaskAttempt) -> Option<Target>) -> Question {
    let (target, note) = match subject {
        Subject::Target(target) => (*target, None),
        Subject::Task(task) => match runs_task(task) {
            Some(container) => (container, Some(format!("{subject} runs in {container}."))),
            None => {
                let note =
                    format!("Nothing shows which container runs {subject}, so this is about its whole application.");
                (Target::Application(task.application), Some(note))
            }
        },
    };
    Question { asked: subject.to_string(), target, note }
}

impl Question {
    fn answered(self, hosts: Vec<Answer>) -> Explanation {
        Explanation { target: self.asked, found: true, note: self.note, hosts }
    }

    fn unanswered(self, why: impl FnOnce(Target) -> String) -> Explanation<'static> {
        Explanation { target: self.asked, found: false, note: Some(why(self.target)), hosts: Vec::new() }
    }
}

fn conclude(
    arguments: &ExplainArgs,
    targets: &[Explanation],
    complete: bool,
    sections: impl FnOnce() -> Vec<String>,
) -> Outcome {
    #[derive(Serialize)]
    struct Document<'a> {
        /// Every scan saw everything, so what was not found is not there.
        complete: bool,
        targets: &'a [Explanation<'a>],
    }
    let output =
        if arguments.json { console::json(&Document { complete, targets }, true)? } else { sections().join("\n") };
    console::print(&output)?;
    Ok(Exit::success_if(targets.iter().all(|explanation| explanation.found)))
}
