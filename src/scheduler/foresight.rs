//! Loading the books' records into the processor's cache before they are needed. Nothing here changes anything.

use std::mem::offset_of;

use super::{AppKey, Application, Books, ContainerKey, Usage};
use crate::{collections::fetch, records::ContainerId};

impl Books {
    /// Starts to load the fields of an application that every grant, pull and end reads.
    #[inline]
    pub(crate) fn fetch_application(&self, key: AppKey) {
        if let Some(app) = self.apps.get(key) {
            fetch(app, offset_of!(Application, ledger) + offset_of!(Usage, held));
        }
    }

    /// Starts to load what else the application's next grant writes. It reads the application.
    #[inline]
    pub(super) fn fetch_for_grant(&self, key: AppKey) {
        let Some((app, attempt)) = self.apps.get(key).and_then(|app| Some((app, app.attempt?))) else { return };
        self.containers.fetch_run(attempt.container(app.next_container));
        for list in [&app.containers, &app.unseen] {
            fetch(list.as_ptr_range().end, 1);
        }
    }

    /// Starts to load the first grants that an application has not been handed. It reads the application.
    #[inline]
    pub(crate) fn fetch_unseen(&self, app: AppKey) {
        let unseen = self.apps.get(app).map_or(&[][..], |app| &app.unseen);
        unseen.iter().take(4).for_each(|key| self.containers.fetch(*key));
    }

    /// Starts to load what [`find_container`](Self::find_container) reads.
    #[inline]
    pub(crate) fn fetch_index(&self, id: ContainerId) {
        self.containers.fetch_run(id);
    }

    #[inline]
    pub(crate) fn fetch_container(&self, key: ContainerKey) {
        self.containers.fetch(key);
    }

    /// Starts to load what taking a container off its application's list touches. It reads the application.
    #[inline]
    pub(crate) fn fetch_for_end(&self, app: AppKey, key: ContainerKey) {
        let Some((app, ranks)) = self.apps.get(app).zip(self.containers.ranks.get(key)) else { return };
        fetch(app.containers.as_ptr().wrapping_add(ranks.app as usize), 1);
        if let Some(moved) = app.containers.last().and_then(|last| self.containers.ranks.get(*last)) {
            fetch(moved, 1);
        }
    }
}
