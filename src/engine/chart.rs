//! Renders a chart for a set, and renders it again if another run changes the set meanwhile.

use futures::{FutureExt, future::BoxFuture};

use super::{Engine, call::Call};
use crate::{
    manifest::Input,
    report::{Error, ErrorKind},
    source::{Chart, ProxyTarget},
    spec::SetRef,
};

/// The most renderings for one run, if other runs keep changing the set.
const MAX_RENDERINGS: usize = 5;

impl Chart {
    /// Renders the chart under [`SetRef::release_name`], and gives the result to `verb`: a call of
    /// [`Engine::apply`], [`diff`](Engine::diff) or [`plan`](Engine::plan). If another run changes the set in between,
    /// this starts over, five times at most.
    ///
    /// `manifests` are applied beside the chart, and its templates see their CRDs. `verb` gets a future, so that the
    /// rendering overlaps its first requests. For a deletion, await that future and pass it to
    /// [`delete_with_hooks`](Engine::delete_with_hooks).
    ///
    /// # Errors
    /// Those of [`Engine::occasion`] and of `verb`. If `helm` fails, the input has that as a problem, which `verb`
    /// reports before any write.
    pub async fn run<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        engine: &Engine,
        set: &'a SetRef,
        manifests: impl IntoFuture<Output = Input, IntoFuture: Send + 'a>,
        mut verb: impl FnMut(BoxFuture<'a, Input>) -> F,
    ) -> Result<T, Error> {
        let manifests = manifests.into_future().shared();
        let mut renderings = 0;
        loop {
            let upstream = ProxyTarget {
                client: engine.client.clone(),
                server: engine.server.clone().unwrap_or_default(),
                namespace: Call::new(engine).namespace_of(set)?.into(),
                request_timeout: engine.request_timeout,
            };
            let (context, manifests) = (engine.occasion(set).await?, manifests.clone());
            let input = async move {
                let mut input = manifests.await;
                self.add_to(&mut input, set.release_name(), context, upstream).await;
                input
            };
            renderings += 1;
            match verb(input.boxed()).await {
                Err(error) if error.kind() == ErrorKind::Outdated && renderings < MAX_RENDERINGS => {}
                result => return result,
            }
        }
    }
}
