//! The columns of the tree: what is in each, and which of them fit.

use textwrap::core::display_width;

use super::fit;
use crate::assessment::{Report, Status};
use crate::render::cells::Cells;
use crate::render::findings;
use crate::text::{Text, human};

/// In the order they are drawn.
#[derive(Clone, Copy, PartialEq, strum::VariantArray)]
pub enum Column {
    State,
    Name,
    User,
    Queue,
    JobState,
    Id,
    Cpu,
    Memory,
    Limit,
    Swap,
    Leaked,
    Age,
    Notes,
}

/// While names would get fewer cells than the number, the column goes.
const SPARE: [(Column, usize); 11] = [
    (Column::Notes, 44),
    (Column::JobState, 36),
    (Column::Queue, 36),
    (Column::Age, 30),
    (Column::Swap, 24),
    (Column::Cpu, 18),
    (Column::Limit, 18),
    (Column::User, 18),
    (Column::Leaked, 14),
    (Column::Memory, 8),
    (Column::Id, 8),
];

impl Column {
    pub fn heading(self) -> &'static str {
        match self {
            Column::State => "STATE",
            Column::Name => "APPLICATION",
            Column::User => "USER",
            Column::Queue => "QUEUE",
            Column::JobState => "JOB STATE",
            Column::Id => "CONTAINER/PID",
            Column::Cpu => "CPU%",
            Column::Memory => "MEM",
            Column::Limit => "LIMIT",
            Column::Swap => "SWAP",
            Column::Leaked => "LEAKED",
            Column::Age => "AGE",
            Column::Notes => " NOTES",
        }
    }

    pub fn text(self, cells: &Cells, report: &Report) -> Option<String> {
        let owned = |text: Option<&Text>| text.map(ToString::to_string);
        match self {
            Column::State => Some(cells.state.clone()),
            Column::Name => Some(cells.name.clone()),
            Column::User => owned(cells.user),
            Column::Queue => owned(cells.container?.queue.as_ref()),
            Column::JobState => owned(cells.container?.application_state.as_ref()),
            Column::Id => cells.id.map(|id| id.short()).or(cells.pid.map(|pid| pid.to_string())),
            Column::Cpu => Some(format!("{:.0}", cells.usage?.cpu_percent?)),
            Column::Memory => cells.memory(),
            Column::Limit => cells.container?.limit_bytes.map(human::bytes),
            Column::Swap => cells.container?.swap_bytes.filter(|&bytes| bytes > 0).map(human::bytes),
            Column::Leaked => {
                let orphan = cells.container.filter(|container| container.status == Status::Orphaned)?;
                Some(orphan.since.map_or("?".to_owned(), |since| human::age(since, report.generated_at)))
            }
            Column::Age => Some(human::age(cells.usage?.started_at, report.generated_at)),
            Column::Notes => {
                // Only the selected one of the healthy containers is read, so its notes would come and go.
                let troubled = cells.container.filter(|container| container.status.needs_attention());
                let notes = troubled.map(|it| findings::holds(it).join(" · ")).or(cells.remark.clone())?;
                (!notes.is_empty()).then(|| format!(" {notes}"))
            }
        }
    }

    /// The least and the most cells that it takes. The least keeps changing numbers from moving the columns.
    fn widths(self) -> (usize, usize) {
        match self {
            Column::State => (8, 12),
            Column::Name => (16, 56),
            Column::User | Column::Queue | Column::JobState => (0, 12),
            Column::Memory => (5, 20),
            Column::Notes => (20, 20),
            _ => (4, 20),
        }
    }

    pub fn aligned(self, text: &str, width: usize) -> String {
        match self {
            Column::State | Column::Name | Column::User | Column::Queue | Column::JobState | Column::Notes => {
                fit(text, width)
            }
            _ => format!("{text:>width$}"),
        }
    }
}

/// The columns that have something to show and fit in `room`, each as wide as what is in it. A space follows each.
pub fn choose(rows: &[(Cells, &Report)], room: usize, is_live: bool) -> Vec<(Column, usize)> {
    let measure = |&column: &Column| {
        let texts = rows.iter().filter_map(|(cells, report)| column.text(cells, report));
        // The first scan has no figures for it, and the second would move every column.
        let awaited = (column == Column::Cpu && is_live).then_some(0);
        let widest = texts.map(|text| display_width(&text)).max().or(awaited)?;
        let (least, most) = column.widths();
        Some((column, widest.max(column.heading().len()).clamp(least, most)))
    };
    let mut columns: Vec<(Column, usize)> =
        <Column as strum::VariantArray>::VARIANTS.iter().filter_map(measure).collect();
    let left_for = |column: Column, columns: &[(Column, usize)]| {
        room.saturating_sub(columns.iter().filter(|it| it.0 != column).map(|it| it.1 + 1).sum::<usize>() + 1)
    };
    let name_width = columns.iter().find(|it| it.0 == Column::Name).map_or(0, |it| it.1);
    for (spare, enough) in SPARE {
        if left_for(Column::Name, &columns) < enough.min(name_width) {
            columns.retain(|it| it.0 != spare);
        }
    }
    for (flexible, most) in [(Column::Name, name_width), (Column::Notes, usize::MAX)] {
        let width = left_for(flexible, &columns).min(most);
        columns.iter_mut().filter(|it| it.0 == flexible).for_each(|it| it.1 = width);
    }
    columns
}
