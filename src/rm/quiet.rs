//! Answering an ApplicationMaster (AM) that has nothing to say or hear, without reading its application's record.
//!
//! Most `allocate` calls are such, and with thousands of applications their cost is that of the memory that they touch.
//! After one, the little that the next needs is kept apart. Any mutable access to the application ends that, so no news
//! can be missed.

use std::{ops, sync::Arc};

use slotmap::{SecondaryMap, SlotMap};

use super::{AppRef, ResourceManager, application::Application, master::Conversation};
use crate::{
    protocol::{AllocateRequest, AllocateResponse, next_response_id},
    records::{AmRmToken, AttemptState, Resource},
    scheduler::AppKey,
    token::KeyId,
};

/// The applications. They are read as a plain map.
#[derive(Debug, Default)]
pub(super) struct Applications {
    records: SlotMap<AppRef, Application>,
    quiet: SecondaryMap<AppRef, Quiet>,
    /// The last reply with no news, which is written over unless its AM still holds it.
    spare: Arc<AllocateResponse>,
}

/// An AM's last call, and its reply. Its conversation's own copy of that is absent meanwhile.
#[derive(Debug)]
struct Quiet {
    key: AppKey,
    token: AmRmToken,
    progress: f32,
    /// How long the log of nodes' changes was.
    node_changes: u64,
    response_id: i32,
    headroom: Resource,
    cluster_nodes: usize,
}

impl Quiet {
    fn write(&self, reply: &mut AllocateResponse) {
        (reply.response_id, reply.cluster_nodes) = (self.response_id, self.cluster_nodes);
        reply.headroom = Some(self.headroom.clone());
    }
}

impl Applications {
    pub(super) fn insert(&mut self, application: Application) -> AppRef {
        self.records.insert(application)
    }

    pub(super) fn remove(&mut self, app: AppRef) -> Option<Application> {
        self.quiet.remove(app);
        self.records.remove(app)
    }

    /// Has the AM's next call read the application's record.
    #[inline]
    pub(super) fn stir(&mut self, app: AppRef) -> &mut Application {
        let application = &mut self.records[app];
        if application.is_quiet {
            restore(application, self.quiet.remove(app));
        }
        application
    }
}

#[inline(never)]
fn restore(application: &mut Application, quiet: Option<Quiet>) {
    application.is_quiet = false;
    if let Some((quiet, conversation)) = quiet.zip(application.attempt_mut().conversation.as_mut()) {
        let mut reply = AllocateResponse::default();
        quiet.write(&mut reply);
        conversation.last_reply = Some(Arc::new(reply));
    }
}

impl ops::Deref for Applications {
    type Target = SlotMap<AppRef, Application>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.records
    }
}

impl ops::Index<AppRef> for Applications {
    type Output = Application;

    #[inline]
    fn index(&self, app: AppRef) -> &Application {
        &self.records[app]
    }
}

impl ops::IndexMut<AppRef> for Applications {
    #[inline]
    fn index_mut(&mut self, app: AppRef) -> &mut Application {
        self.stir(app)
    }
}

impl ResourceManager {
    /// The application's key in the books, if an empty call would bring its AM no news and change nothing.
    pub(super) fn without_news(&self, app: AppRef) -> Option<AppKey> {
        let application = self.apps.get(app)?;
        let attempt = application.attempt.as_ref()?;
        let Conversation { late_inheritance, warnings, .. } = attempt.conversation.as_ref()?;
        let has_none = application.untold.is_empty()
            && application.told.is_empty()
            && late_inheritance.is_empty()
            && warnings.is_empty()
            && attempt.state == AttemptState::Running
            && !application.is_decided()
            && !self.node_log.has_unread(&application.node_updates)
            && !self.books().application(application.key?)?.has_unseen();
        application.key.filter(|_| has_none)
    }

    /// Keeps the reply to a call that was made with `token`, for when that call is repeated.
    pub(super) fn keep_reply(&mut self, app: AppRef, token: &AmRmToken, reply: &Arc<AllocateResponse>) {
        let is_plain = reply.allocated.is_empty()
            && reply.completed.is_empty()
            && reply.inherited.is_empty()
            && reply.updated_nodes.is_empty()
            && reply.preemption_warnings.is_empty()
            && reply.answers.is_none()
            && reply.master_token.is_none();
        let key = is_plain.then(|| self.without_news(app)).flatten();
        let Some((key, headroom)) = key.zip(reply.headroom.clone()) else {
            return self.conversation(app).last_reply = Some(Arc::clone(reply));
        };
        let application = &mut self.apps[app];
        application.is_quiet = true;
        let (progress, node_changes) = (application.attempt().progress, self.node_log.changes());
        let AllocateResponse { response_id, cluster_nodes, .. } = **reply;
        let quiet = Quiet { key, token: token.clone(), progress, node_changes, response_id, headroom, cluster_nodes };
        self.apps.quiet.insert(app, quiet);
    }

    /// The reply to the next call of a quiet AM, if the call is empty too.
    #[inline]
    pub(super) fn answer_quietly(
        &mut self,
        token: &AmRmToken,
        request: &AllocateRequest,
    ) -> Option<Arc<AllocateResponse>> {
        let AllocateRequest { response_id, progress, .. } = request;
        if !request.is_empty() || request.tracking_url.is_some() {
            return None;
        }
        let app = *self.apps_by_id.get(&token.claimed_attempt()?.application())?;
        let quiet = self.apps.quiet.get(app)?;
        let is_as_before = token.is_same(&quiet.token)
            && KeyId::of_token(token.as_bytes()) == Some(self.keys.master.newest().id())
            && (*response_id, *progress, self.node_log.changes())
                == (quiet.response_id, quiet.progress, quiet.node_changes);
        if !is_as_before {
            return None;
        }
        let key = quiet.key;
        debug_assert_eq!(self.without_news(app), Some(key), "news for an application stirs it");
        self.silent_masters.renew(app, self.now);
        let headroom = self.scheduler.headroom_of_known(key).to_resource(self.books().types());
        let cluster_nodes = self.nodes_for(app);
        let Applications { quiet, spare, .. } = &mut self.apps;
        let quiet = &mut quiet[app];
        (quiet.response_id, quiet.cluster_nodes) = (next_response_id(*response_id), cluster_nodes);
        quiet.headroom = headroom;
        quiet.write(Arc::make_mut(spare));
        Some(Arc::clone(spare))
    }
}
