//! `haft:plugin/mailbox` for guests.

use std::{collections::BTreeSet, sync::Arc};

use haft_sandbox::{Action, Answer, CallState, Grant, Held};
use haft_types::{ByteSize, ToolError, json};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::json;
use tokio::time::{Instant, timeout_at};
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::haft::plugin::mailbox as wit;
use crate::{
    account::PROVIDERS,
    handle::{Handle, Leases, OpenMailboxes, Wanted},
    imap::Part,
    location::MessageLocation,
    probe::probe,
    reading::{Filter, Reader, Thread},
    sending::{Attachment, Author, Request, too_slow},
    session::Lease,
};

const MAX_JSON: ByteSize = ByteSize(16 << 20);

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/mailbox@1.0.0;",
        imports: { default: async | trappable },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/mailbox.mailbox": crate::handle::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

fn parse<T: DeserializeOwned>(text: &str) -> Result<T, ToolError> {
    json::request(text, MAX_JSON)
}

fn encode(value: impl Serialize) -> String {
    serde_json::to_string(&value).expect("its maps have only string keys")
}

/// Does `operation` under the grant that `wanted` picks, with the call's connection to that mailbox.
///
/// It must mark the call with whatever mail it returns.
async fn in_mailbox<T, F>(
    state: &mut CallState,
    handle: &Resource<Handle>,
    action: Action<'_>,
    wanted: Result<Wanted<'_>, ToolError>,
    operation: impl FnOnce(Author, Lease) -> F,
) -> Answer<T>
where
    F: Future<Output = (Lease, Result<T, ToolError>)>,
{
    let handle = state.handle(handle)?;
    let rights: Vec<_> = action.rights().collect();
    let work = async |open: Held<OpenMailboxes>| {
        let author = open.author(&rights, wanted?, open.permit().clone()).await?;
        let lease = state.local::<Leases>().take(&author.grant.account);
        let (lease, result) = operation(author, lease).await;
        state.local::<Leases>().keep(lease);
        result
    };
    handle.act_async(action.marking_itself(), work).await
}

/// An `operation` that is safe to repeat, and so is repeated once if the connection drops under it.
macro_rules! reading {
    ($folder:expr, |$author:ident, $reader:ident| $body:expr) => {
        |$author: Author, mut lease: Lease| async move {
            lease.folder = Some($folder.to_string());
            let mut retried = false;
            loop {
                let result: Result<_, ToolError> = async {
                    let mut $reader =
                        Reader { grant: &$author.grant, session: lease.session().await? };
                    $body
                }
                .await;
                if result.is_ok() || !lease.broke() || std::mem::replace(&mut retried, true) {
                    break (lease, result);
                }
            }
        }
    };
}

/// With a bad id the place is a blank, as `in_mailbox` fails before it is needed.
fn locate(id: &str) -> (Result<Wanted<'_>, ToolError>, MessageLocation) {
    match MessageLocation::parse(id) {
        Ok((account, place)) => (Ok(Wanted::Account(Some(account))), place),
        Err(error) => (Err(error), MessageLocation::default()),
    }
}

impl wit::Host for CallState {
    async fn providers(&mut self, domain: String) -> wasmtime::Result<String> {
        let domain =
            crate::address::domain(haft_types::text::prefix(&domain, 300)).unwrap_or_default();
        Ok(encode(PROVIDERS.iter().map(|provider| provider.preset(&domain)).collect::<Vec<_>>()))
    }
}

impl wit::HostMailbox for CallState {
    async fn open(&mut self, slot: String) -> Answer<Resource<Handle>> {
        self.open_slot(&slot, "", |opening| {
            Ok(OpenMailboxes {
                grants: opening.grants.clone(),
                caller: opening.state.caller.clone(),
                origin: Arc::new(opening.state.origin().clone()),
                opened: Instant::now(),
            })
        })
        .await
    }

    async fn accounts(&mut self, handle: Resource<Handle>) -> wasmtime::Result<String> {
        Ok(self.handle(&handle)?.describe(|open| {
            encode(open.grants.iter().map(|grant| grant.describe()).collect::<Vec<_>>())
        }))
    }

    async fn folders(
        &mut self,
        handle: Resource<Handle>,
        account: Option<String>,
    ) -> Answer<String> {
        let wanted = Ok(Wanted::Account(account.as_deref()));
        in_mailbox(
            self,
            &handle,
            Action::read("read", "folders"),
            wanted,
            reading!("INBOX", |author, reader| {
                author.note_read_of_all();
                reader.folders().await.map(encode)
            }),
        )
        .await
    }

    async fn search(&mut self, handle: Resource<Handle>, filter: String) -> Answer<String> {
        let parsed = parse::<Filter>(&filter);
        let unparsed = Filter::default();
        let filter = parsed.as_ref().unwrap_or(&unparsed);
        let wanted =
            parsed.as_ref().map_err(Clone::clone).and_then(|filter| match &filter.before {
                Some(cursor) => locate(cursor).0,
                None => Ok(Wanted::Account(filter.account.as_deref())),
            });
        let target = filter.folder.as_deref().unwrap_or("INBOX");
        in_mailbox(
            self,
            &handle,
            Action::read("read", target),
            wanted,
            reading!(target, |author, reader| {
                let page = json!(reader.list(filter).await?);
                // That nothing matches says something of every message.
                if page["messages"][0].is_null() {
                    author.note_read_of_all();
                }
                Ok(author.hand_over(page))
            }),
        )
        .await
    }

    async fn summary(&mut self, handle: Resource<Handle>, id: String) -> Answer<String> {
        let (wanted, ref place) = locate(&id);
        in_mailbox(
            self,
            &handle,
            Action::read("read", &id),
            wanted,
            reading!(place.folder, |author, reader| {
                author.note_read([place.id(&author.grant.account.name)]);
                reader.summary(place).await.map(encode)
            }),
        )
        .await
    }

    async fn thread(&mut self, handle: Resource<Handle>, id: String) -> Answer<String> {
        let (wanted, ref place) = locate(&id);
        let operation = reading!(place.folder, |author, reader| {
            let thread = reader.thread(place).await?;
            let visible =
                Thread::visible(&thread.all, &thread.granted).into_iter().cloned().collect();
            Ok(author.hand_over(
                json!({ "messages": reader.summaries(visible).await?, "complete": thread.complete }),
            ))
        });
        in_mailbox(self, &handle, Action::read("read", &id), wanted, operation).await
    }

    async fn parts(&mut self, handle: Resource<Handle>, id: String) -> Answer<Vec<wit::Part>> {
        let (wanted, ref place) = locate(&id);
        let convert = |Part { section, depth, media_type, size, header }| wit::Part {
            section,
            depth,
            media_type,
            size,
            header,
        };
        let operation = reading!(place.folder, |author, reader| {
            author.note_read([place.id(&author.grant.account.name)]);
            Ok(reader.parts(place).await?.into_iter().map(convert).collect())
        });
        in_mailbox(self, &handle, Action::read("read", &id), wanted, operation).await
    }

    async fn read(
        &mut self,
        handle: Resource<Handle>,
        id: String,
        section: String,
        limit: u32,
    ) -> Answer<Vec<u8>> {
        let (wanted, ref place) = locate(&id);
        let section = &section;
        in_mailbox(
            self,
            &handle,
            Action::read("read", &id),
            wanted,
            reading!(place.folder, |author, reader| {
                author.note_read([place.id(&author.grant.account.name)]);
                let bytes = reader.read(place, section, limit as usize).await?;
                author.note_links(&mut reader, place, &bytes).await?;
                Ok(bytes)
            }),
        )
        .await
    }

    async fn label(&mut self, handle: Resource<Handle>, id: String, label: String) -> Answer<bool> {
        let (wanted, ref place) = locate(&id);
        let label = &label;
        in_mailbox(
            self,
            &handle,
            Action::write("label", &id),
            wanted,
            reading!(place.folder, |author, reader| reader.label(place, label).await),
        )
        .await
    }

    async fn unlabel(
        &mut self,
        handle: Resource<Handle>,
        id: String,
        label: String,
    ) -> Answer<bool> {
        let (wanted, ref place) = locate(&id);
        let label = &label;
        let operation = reading!(place.folder, |author, reader| reader.unlabel(place, label).await);
        in_mailbox(self, &handle, Action::write("label", &id), wanted, operation).await
    }

    async fn move_to(
        &mut self,
        handle: Resource<Handle>,
        id: String,
        folder: String,
    ) -> Answer<String> {
        let (wanted, ref place) = locate(&id);
        let target = format!("{id} to {folder}");
        // Unlike a read, it isn't repeated when the connection drops.
        let operation = |author: Author, mut lease: Lease| async move {
            let moved = async {
                let mut reader = Reader { grant: &author.grant, session: lease.session().await? };
                reader.move_to(place, &folder).await.map(encode)
            };
            let moved = moved.await;
            (lease, moved)
        };
        in_mailbox(self, &handle, Action::write("organize", &target), wanted, operation).await
    }

    async fn mark(
        &mut self,
        handle: Resource<Handle>,
        id: String,
        read: Option<bool>,
        flagged: Option<bool>,
    ) -> Answer<()> {
        let (wanted, ref place) = locate(&id);
        let operation =
            reading!(place.folder, |author, reader| reader.mark(place, read, flagged).await);
        in_mailbox(self, &handle, Action::write("organize", &id), wanted, operation).await
    }

    async fn probe(
        &mut self,
        handle: Resource<Handle>,
        account: Option<String>,
        incoming: bool,
        outgoing: bool,
    ) -> Answer<String> {
        let operation = |author: Author, lease: Lease| async move {
            let lease = lease.released();
            let account = &author.grant.account;
            (lease, Ok(encode(probe(account, incoming, outgoing).await)))
        };
        in_mailbox(
            self,
            &handle,
            Action::read("read", "connection"),
            Ok(Wanted::Account(account.as_deref())),
            operation,
        )
        .await
    }

    async fn claim(&mut self, handle: Resource<Handle>, id: String) -> Answer<String> {
        let (wanted, ref place) = locate(&id);
        let operation = reading!(place.folder, |author, reader| {
            Ok(author.hand_over(author.claim(&mut reader, place).await?))
        });
        in_mailbox(self, &handle, Action::prepare("draft", &id).and("read"), wanted, operation)
            .await
    }

    async fn draft(
        &mut self,
        handle: Resource<Handle>,
        request: String,
        attachments: Vec<wit::Attachment>,
    ) -> Answer<String> {
        let parsed = parse::<Request>(&request);
        let unparsed = Request::default();
        let request = parsed.as_ref().unwrap_or(&unparsed);
        let source = request.source_ids().next();
        let wanted = parsed.as_ref().map_err(Clone::clone).and_then(|request| {
            match (&request.claim, request.account.as_deref(), source) {
                (Some(claim), ..) => Ok(Wanted::OfClaim(claim)),
                (None, None, Some(source)) => locate(source).0,
                (None, account, _) => Ok(Wanted::Sender(account)),
            }
        });
        let mut target = request.claim.clone().unwrap_or("a new mail".into());
        for id in request.source_ids().collect::<BTreeSet<_>>().into_iter().take(5) {
            target += &format!(", from {}", haft_types::text::clip(id, 200));
        }
        let convert = |wit::Attachment { name, media_type, content }| Attachment {
            name,
            media_type,
            charset: None,
            content,
        };
        let attachments: Vec<_> = attachments.into_iter().map(convert).collect();
        let opened = self.handle(&handle)?.describe(|open| open.opened);
        let goes_on_to_send = self.handle(&handle)?.slot().has("send");
        let operation = |author: Author, mut lease: Lease| async move {
            let account = &author.grant.account;
            let drafting = author.draft(&mut lease, request, attachments);
            let result = if goes_on_to_send {
                let in_time = timeout_at(opened + account.wait.0, drafting).await;
                in_time.unwrap_or_else(|_| Err(too_slow(account, "Try again later")))
            } else {
                drafting.await
            };
            (lease, result.map(encode))
        };
        in_mailbox(
            self,
            &handle,
            Action::prepare("draft", &target).and(source.map(|_| "read")),
            wanted,
            operation,
        )
        .await
    }

    async fn preview(&mut self, handle: Resource<Handle>, draft: String) -> Answer<String> {
        let draft = draft.trim();
        let operation =
            |author: Author, lease| async move { (lease, author.preview(draft).await.map(encode)) };
        in_mailbox(
            self,
            &handle,
            Action::read("preview", draft),
            Ok(Wanted::OfDraft(draft)),
            operation,
        )
        .await
    }

    async fn commit(&mut self, handle: Resource<Handle>, draft: String) -> Answer<String> {
        let draft = draft.trim();
        let declared = self.handle(&handle)?.slot().has("send");
        let opened = self.handle(&handle)?.describe(|open| open.opened);
        let operation = |author: Author, lease: Lease| async move {
            let may_send = declared && author.grant.allows("send");
            let deadline = opened + author.grant.account.wait.0;
            (lease.released(), author.commit(draft, may_send, deadline).await.map(encode))
        };
        in_mailbox(
            self,
            &handle,
            Action::write("draft", draft).previewed(),
            Ok(Wanted::OfDraft(draft)),
            operation,
        )
        .await
    }

    async fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
