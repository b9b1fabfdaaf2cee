//! The audit log: one line of JSON for each call, written before the call is answered.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use serde::Serialize;
use serde_json::json;
use uuid::Uuid;

use crate::config::{AuditTarget, ServerSettings, create_private_folder};
use crate::{Call, Caller, Object};

/// What a line is about.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct Subject<'a> {
    pub(crate) method: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) connector: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tool: Option<&'a str>,
}

impl<'a> Subject<'a> {
    pub(crate) fn of(method: &'a str) -> Self {
        Self {
            method,
            connector: None,
            tool: None,
        }
    }
}

/// How it ended.
#[derive(Serialize)]
pub(crate) struct Ending<'a> {
    pub(crate) outcome: &'a str,
    pub(crate) duration_ms: f64,
    pub(crate) bytes: usize,
}

#[derive(Serialize)]
struct Line<'a, E> {
    time: String,
    call: String,
    caller: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    caller_email: Option<String>,
    #[serde(flatten)]
    subject: Subject<'a>,
    #[serde(flatten)]
    ending: E,
    #[serde(flatten)]
    facts: &'a Object,
}

pub(crate) enum AuditLog {
    Stderr,
    File(Mutex<RotatedFile>),
}

impl AuditLog {
    pub(crate) fn new(settings: &ServerSettings) -> Self {
        match settings.audit {
            AuditTarget::Stderr => Self::Stderr,
            AuditTarget::File => Self::File(Mutex::new(RotatedFile {
                path: settings.state_dir.join("audit.jsonl"),
                max_bytes: settings.audit_max_bytes,
                keep: settings.audit_keep_files,
                open: None,
            })),
        }
    }

    /// Makes sure that lines can be written.
    pub(crate) fn open(&self) -> io::Result<()> {
        self.append(b"")
    }

    pub(crate) fn write(
        &self,
        call: &Call,
        subject: Subject,
        ending: Ending,
        facts: &Object,
    ) -> io::Result<()> {
        self.write_line(call.id(), Some(call.caller()), subject, ending, facts)
    }

    pub(crate) fn write_event(&self, call: &Call, outcome: &str, facts: &Object) -> io::Result<()> {
        let ending = json!({"outcome": outcome});
        self.write_line(
            call.id(),
            Some(call.caller()),
            Subject::of("action"),
            ending,
            facts,
        )
    }

    pub(crate) fn write_refusal(&self, caller: Option<&Caller>, facts: &Object) {
        let ending = json!({"outcome": "refused"});
        if let Err(error) = self.write_line(
            Uuid::new_v4(),
            caller,
            Subject::of("sign-in"),
            ending,
            facts,
        ) {
            tracing::error!("{error}");
        }
    }

    /// Has the lines survive a loss of power too.
    pub(crate) fn flush(&self) {
        if let Self::File(file) = self
            && let Some((file, _)) = &file.lock().unwrap_or_else(PoisonError::into_inner).open
            && let Err(error) = file.sync_data()
        {
            tracing::error!("cannot write the audit log: {error}");
        }
    }

    fn write_line(
        &self,
        call: Uuid,
        caller: Option<&Caller>,
        subject: Subject,
        ending: impl Serialize,
        facts: &Object,
    ) -> io::Result<()> {
        let mut line = Vec::with_capacity(512);
        serde_json::to_writer(
            &mut line,
            &Line {
                time: format!("{:.3}", jiff::Timestamp::now()),
                call: call.to_string(),
                caller: caller.map_or("", Caller::name),
                caller_email: caller.and_then(|it| it.claim("email")),
                subject,
                ending,
                facts,
            },
        )?;
        line.push(b'\n');
        self.append(&line)
    }

    fn append(&self, line: &[u8]) -> io::Result<()> {
        let file = match self {
            Self::Stderr => return io::stderr().write_all(line),
            Self::File(file) => file,
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        file.append(line).map_err(|error| {
            let path = file.path.display();
            io::Error::new(error.kind(), format!("cannot write {path}: {error}"))
        })
    }
}

/// A file that several processes append to, and that any of them may rotate.
pub(crate) struct RotatedFile {
    path: PathBuf,
    max_bytes: u64,
    keep: u32,
    /// The open file and its inode.
    open: Option<(File, u64)>,
}

impl RotatedFile {
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        let (mut file, mut about) = self.current()?;
        if about.len() > 0 && about.len() + line.len() as u64 > self.max_bytes {
            self.rotate(file, about.ino())?;
            (file, about) = self.current()?;
        }
        file.write_all(line)?;
        self.open = Some((file, about.ino()));
        Ok(())
    }

    /// The file that is at the path now, which after a rotation is not the one that was open.
    fn current(&mut self) -> io::Result<(File, Metadata)> {
        if let Some((file, inode)) = self.open.take()
            && let Ok(about) = fs::metadata(&self.path)
            && about.ino() == inode
        {
            return Ok((file, about));
        }
        create_private_folder(self.path.parent().unwrap_or(Path::new(".")))?;
        let mut options = OpenOptions::new();
        let file = (options.create(true).append(true).mode(0o600)).open(&self.path)?;
        let about = file.metadata()?;
        Ok((file, about))
    }

    fn rotate(&self, full: File, inode: u64) -> io::Result<()> {
        full.lock()?;
        if !fs::metadata(&self.path).is_ok_and(|about| about.ino() == inode) {
            return Ok(()); // Another process was first.
        }
        let numbered = |number: u32| self.path.with_added_extension(number.to_string());
        for number in (1..self.keep).rev() {
            if numbered(number).exists() {
                fs::rename(numbered(number), numbered(number + 1))?;
            }
        }
        fs::rename(&self.path, numbered(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_after_writing(keep: u32) -> (usize, Vec<String>) {
        let folder = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for writer in 0..3 {
                let mut file = RotatedFile {
                    path: folder.path().join("audit.jsonl"),
                    max_bytes: 200,
                    keep,
                    open: None,
                };
                scope.spawn(move || {
                    for line in 0..100 {
                        let line = format!("{writer}-{line:03}\n");
                        file.append(line.as_bytes()).unwrap();
                    }
                });
            }
        });
        let files: Vec<String> = fs::read_dir(folder.path())
            .unwrap()
            .map(|entry| fs::read_to_string(entry.unwrap().path()).unwrap())
            .collect();
        let lines = files.iter().flat_map(|text| text.lines().map(String::from));
        (files.len(), lines.collect())
    }

    #[test]
    fn writers_that_share_a_file_lose_no_line_to_rotation() {
        let (files, mut lines) = lines_after_writing(100);
        lines.sort();
        lines.dedup();
        assert_eq!(lines.len(), 300);
        assert!(files >= 8, "{files}");
    }

    #[test]
    fn only_the_newest_files_are_kept() {
        assert_eq!(lines_after_writing(2).0, 3);
    }
}
