//! The lines that explain a failure, chosen in one pass and in bounded memory.

use std::collections::BTreeSet;

use super::signals::{self, Signal};
use super::{cost, rank};

/// When this many lines are held, the worst are let go.
const MOST_LINES: usize = 40_000;
/// How many of the best then stay, and how many of the latest, which may yet turn out to matter.
const SURVIVORS: (usize, usize) = (2000, 1000);
/// Of a longer line, the start and the end are shown.
const SHOWN_BYTES: (usize, usize) = (300, 100);
/// More of one that tells of a failure, since its cause often comes last.
const SHOWN_OF_FAILURE: (usize, usize) = (400, 400);
/// The longest run of one punctuation mark that is shown, as in a rule or a row of dots.
const LONGEST_RULE: usize = 8;
const GAP: &str = "…";

pub(super) struct Line {
    number: usize,
    /// Its place among the lines that are not blank or folded, which tells whether two adjoin.
    pub(super) position: usize,
    pub(super) text: String,
    pub(super) signal: Signal,
    /// The same for lines that differ only in their numbers.
    pub(super) shape: u64,
    /// How many times it came in a row.
    times: usize,
}

#[derive(Default)]
pub(crate) struct Excerpt {
    lines: Vec<Line>,
    count: usize,
}

impl Excerpt {
    pub(crate) fn push(&mut self, text: &str) {
        self.count += 1;
        if text.is_empty() {
            return;
        }
        let signal = signals::read(text);
        let tells_of_failure = matches!(
            signal,
            Signal::StepFailed | Signal::Diagnostic | Signal::Failure
        );
        let shown = shortened(
            text,
            if tells_of_failure {
                SHOWN_OF_FAILURE
            } else {
                SHOWN_BYTES
            },
        );
        if let Some(last) = self.lines.last_mut().filter(|last| last.text == shown) {
            last.times += 1;
            return;
        }
        let shape = shape(&shown);
        let position = self.lines.last().map_or(0, |last| last.position + 1);
        self.lines.push(Line {
            number: self.count,
            position,
            text: shown,
            signal,

            shape,
            times: 1,
        });
        if self.lines.len() == MOST_LINES {
            self.thin_out();
        }
    }

    fn thin_out(&mut self) {
        let mut stays = vec![false; self.lines.len()];
        let is_boundary = |at: &usize| {
            matches!(
                self.lines[*at].signal,
                Signal::StepBegan | Signal::StepPassed | Signal::GroupEnded
            )
        };
        let boundaries = (0..self.lines.len())
            .rev()
            .filter(is_boundary)
            .take(SURVIVORS.1);
        let latest = self.lines.len() - SURVIVORS.1..self.lines.len();
        let best = rank::order(&self.lines, true).into_iter().take(SURVIVORS.0);
        for at in best.chain(boundaries).chain(latest) {
            stays[at] = true;
        }
        let mut stays = stays.into_iter();
        self.lines.retain(|_| stays.next().unwrap_or(true));
    }

    /// Each line has its number, and `…` stands for lines that are left out.
    pub(crate) fn finish(self, max_bytes: usize) -> String {
        let Self { lines, count } = self;
        let Some(last) = lines.last() else {
            return String::new();
        };
        let ending = format!("… ({count} lines in all)");
        let mut room = max_bytes.saturating_sub(cost(&ending));
        let mut chosen = BTreeSet::new();
        for at in rank::order(&lines, false) {
            let adjoins = |other: Option<usize>| {
                other.is_some_and(|it| {
                    chosen.contains(&it) && lines[it].position.abs_diff(lines[at].position) == 1
                })
            };
            let neighbours =
                usize::from(adjoins(at.checked_sub(1))) + usize::from(adjoins(Some(at + 1)));
            // A line on its own opens a gap, and one between two others closes one.
            let (needed, freed) = (cost(&lines[at].shown()) + cost(GAP), neighbours * cost(GAP));
            if needed <= room + freed {
                room = room + freed - needed;
                chosen.insert(at);
            } else if room < 60 {
                break;
            }
        }

        let (mut text, mut next) = (String::new(), 0);
        for line in chosen.iter().map(|at| &lines[*at]) {
            if line.position != next {
                text.extend([GAP, "\n"]);
            }
            text.extend([&line.shown(), "\n"]);
            next = line.position + 1;
        }
        if next <= last.position && cost(&ending) <= max_bytes {
            text.extend([&ending, "\n"]);
        }
        text
    }
}

impl Line {
    fn shown(&self) -> String {
        let text = self.text.strip_prefix("##[group]").unwrap_or(&self.text);
        match self.times {
            1 => format!("{} {text}", self.number),
            times => format!("{} {text} [×{times}]", self.number),
        }
    }
}

fn shortened(text: &str, (start, end): (usize, usize)) -> String {
    let has_rule = |text: &str| {
        text.as_bytes()
            .chunks_exact(4)
            .any(|it| it[0] == it[1] && it[1] == it[2] && it[2] == it[3] && is_rule(it[0]))
    };
    let mut shown = String::new();
    if has_rule(text) {
        let (mut previous, mut run) = ('\0', 0);
        shown.extend(text.chars().filter(|&character| {
            run = if character == previous { run + 1 } else { 1 };
            previous = character;
            run <= LONGEST_RULE || !u8::try_from(character).is_ok_and(is_rule)
        }));
    }
    let text = if shown.is_empty() { text } else { &shown };
    match text.len() > start + end + 20 {
        true => format!(
            "{} … {}",
            &text[..text.floor_char_boundary(start)],
            &text[text.ceil_char_boundary(text.len() - end)..]
        ),
        false => text.to_owned(),
    }
}

fn is_rule(byte: u8) -> bool {
    matches!(byte, b'=' | b'-' | b'_' | b'.' | b'*' | b'#')
}

/// A hash that passes over numbers. A collision only makes a line count as a repeat.
fn shape(text: &str) -> u64 {
    let letters = text
        .trim_start()
        .bytes()
        .filter(|byte| !byte.is_ascii_digit());
    letters.fold(0, |hash: u64, byte| {
        hash.wrapping_mul(33).wrapping_add(byte.into())
    })
}
