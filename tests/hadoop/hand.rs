//! Being an unmanaged ApplicationMaster by hand.

use std::sync::Arc;

use worsted::{hadoop::Yarn, protocol::*, records::*};

use crate::target::eventually;

pub(crate) const SIZE: Resource = Resource::new(1024, 1);

pub(crate) struct Hand {
    pub(crate) yarn: Yarn,
    pub(crate) attempt: AttemptId,
    pub(crate) token: AmRmToken,
    pub(crate) response_id: i32,
    /// All that the replies have brought, and that has not been taken.
    pub(crate) news: AllocateResponse,
    asked: i64,
}

impl Hand {
    pub(crate) fn register(mut yarn: Yarn) -> Self {
        let id = yarn.submit(Submission::new("by hand").unmanaged()).unwrap();
        let (attempt, token) = eventually(|| yarn.report(id).map(|it| it.attempt.zip(it.master_token)).unwrap());
        yarn.register_application_master(&token, RegisterRequest::default()).unwrap();
        Self { yarn, attempt: attempt.id, token, response_id: 0, news: AllocateResponse::default(), asked: 0 }
    }

    pub(crate) fn application(&self) -> ApplicationId {
        self.attempt.application()
    }

    pub(crate) fn request(&self) -> AllocateRequest {
        AllocateRequest::new(self.response_id)
    }

    pub(crate) fn allocate(&mut self, request: AllocateRequest) -> CallResult<Arc<AllocateResponse>, AllocateError> {
        let reply = self.yarn.allocate(&self.token, request)?;
        self.response_id = reply.response_id;
        self.news.allocated.extend_from_slice(&reply.allocated);
        self.news.completed.extend_from_slice(&reply.completed);
        self.news.nm_tokens.extend_from_slice(&reply.nm_tokens);
        self.news.master_token = reply.master_token.clone();
        self.news.answers_mut().updated.extend_from_slice(&reply.answers().updated);
        self.news.answers_mut().update_errors.extend_from_slice(&reply.answers().update_errors);
        self.news.answers_mut().rejected.extend_from_slice(&reply.answers().rejected);
        Ok(reply)
    }

    /// Sends heartbeats until the news has what is wanted.
    #[track_caller]
    pub(crate) fn until<T>(&mut self, mut wanted: impl FnMut(&mut AllocateResponse) -> Option<T>) -> T {
        eventually(|| {
            self.allocate(self.request()).unwrap();
            wanted(&mut self.news)
        })
    }

    pub(crate) fn get<const N: usize>(&mut self) -> [Container; N] {
        self.asked += 1;
        self.allocate(self.request().ask(ResourceRequest::new(SIZE, N as u32).request_id(self.asked))).unwrap();
        self.until(|news| (news.allocated.len() >= N).then(|| std::mem::take(&mut news.allocated))).try_into().unwrap()
    }

    pub(crate) fn node_token(&self, container: &Container) -> NmToken {
        self.news.nm_tokens.iter().rfind(|token| token.node == container.node).unwrap().clone()
    }

    /// Makes a call at the container's node.
    pub(crate) fn at<T>(
        &self,
        container: &Container,
        call: impl FnOnce(&mut dyn ContainerManager, &NmToken) -> T,
    ) -> T {
        call(&mut self.yarn.node_manager(&container.node), &self.node_token(container))
    }

    pub(crate) fn start(&self, container: &Container, launch: Launch) -> Result<(), StartError> {
        let requests = vec![StartContainerRequest::new(container, launch)];
        let mut batch = self.at(container, |node, token| node.start_containers(token, requests)).unwrap();
        assert_eq!(
            batch.succeeded.iter().chain(batch.failed.iter().map(|(id, _)| id)).collect::<Vec<_>>(),
            [&container.id]
        );
        batch.failed.pop().map_or(Ok(()), |(_, refusal)| Err(refusal))
    }

    pub(crate) fn end_of(&mut self, container: &Container) -> ContainerStatus {
        self.until(|news| news.completed.iter().find(|status| status.id == container.id).cloned())
    }

    pub(crate) fn finish(mut self, status: FinalStatus) -> ApplicationReport {
        let request = FinishRequest::new(status).diagnostics("the last word");
        eventually(|| self.yarn.finish_application_master(&self.token, request.clone()).unwrap().then_some(()));
        self.yarn.wait(self.application(), crate::target::LIMIT).unwrap()
    }
}
