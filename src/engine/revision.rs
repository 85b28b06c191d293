//! Finds a stored revision, and makes an input of it.

use std::fmt;

use super::call::Call;
use crate::{
    manifest::Input,
    model::StoredRevision,
    observe::{self, parent::Opened},
    plan::{history::recall, observer::Observer, parent::existing},
    report::Error,
    spec::{Deploy, HistoryIndex, IndexEntry, IndexError, ReleaseContext, RevisionRef, SetRef},
};

/// A set that exists, with the index of its history.
pub(super) struct OpenedHistory {
    pub opened: Opened,
    pub index: HistoryIndex,
}

impl OpenedHistory {
    pub async fn open(call: &Call<'_>, set: &SetRef) -> Result<Self, Error> {
        Self::of(call.open(set).await?)
    }

    pub fn of(opened: Opened) -> Result<Self, Error> {
        let parent = &opened.target.object;
        let index = HistoryIndex::on(existing(&opened.target, opened.live.as_ref())?).map_err(|error| {
            let next_step = match error {
                IndexError::Newer(_) => "upgrade kubectl-applyset".into(),
                IndexError::Damaged => format!("rebuild it with `kubectl applyset fsck {} --fix`", parent.arguments()),
            };
            Error::refused(format!("the history of {parent} {error}; {next_step}"))
        })?;
        Ok(Self { opened, index })
    }

    /// The refusal of what needs a revision that is not to be had, for this `cause`.
    pub fn refusal(&self, cause: impl fmt::Display) -> Error {
        let parent = self.opened.target.object.arguments();
        Error::refused(format!("{cause}; `kubectl applyset history {parent}` shows the revisions"))
    }

    pub fn entry(&self, which: RevisionRef) -> Result<&IndexEntry, Error> {
        let parent = &self.opened.target.object;
        match which {
            RevisionRef::Current => self.index.current().ok_or_else(|| {
                Error::refused(format!("the set {parent} has no current revision; its next deploy makes one"))
            }),
            RevisionRef::Number(number) => self
                .index
                .get(number)
                .ok_or_else(|| self.refusal(format_args!("the set {parent} has no revision {number}"))),
        }
    }

    /// The revision that `which` extends, if only that `has` something. Otherwise `which` itself.
    pub fn holder(&self, which: RevisionRef, has: impl Fn(&IndexEntry) -> bool) -> Result<RevisionRef, Error> {
        let entry = self.entry(which)?;
        Ok(RevisionRef::Number(self.index.holder(entry, has).unwrap_or(entry).number()))
    }

    pub async fn read(&self, call: &Call<'_>, which: RevisionRef) -> Result<(IndexEntry, StoredRevision), Error> {
        let entry = self.entry(which)?;
        let read = observe::history::read(&call.cluster, &self.opened.target.object, &self.index, entry).await;
        call.cluster.check_stopped()?;
        let stored = read.map_err(|why| self.refusal(format_args!("revision {} {why}", entry.number())))?;
        Ok((entry.clone(), stored))
    }

    pub async fn input(&self, call: &Call<'_>, which: RevisionRef) -> Result<Input, Error> {
        let (entry, stored) = self.read(call, which).await?;
        let objects = recall::incomplete(&stored);
        let lives = Observer::get(&call.observer(&self.opened.catalog), &Vec::from_iter(&objects)).await;
        call.cluster.check_stopped()?;
        Ok(recall::input(&entry, stored, &objects.into_iter().zip(lives).collect()))
    }

    /// Has a run of `input` fail as outdated if another has changed the set since the index was read.
    pub fn pin(&self, input: &mut Input) {
        let parent = self.opened.live.as_deref();
        input.release_context = Some(ReleaseContext::new(Deploy::of(parent).unwrap_or(Deploy::Upgrade), parent));
    }
}

pub(super) async fn revision(call: &Call<'_>, set: &SetRef, which: RevisionRef) -> Result<Input, Error> {
    let history = OpenedHistory::open(call, set).await?;
    let mut input = history.input(call, which).await?;
    if which == RevisionRef::Current {
        history.pin(&mut input);
    }
    Ok(input)
}
