//! The traits of each public type. Compiling is the check.

use std::{
    fmt::{Debug, Display},
    hash::Hash,
    panic::{RefUnwindSafe, UnwindSafe},
    str::FromStr,
};

use kubectl_applyset::{
    Adopt, ApplyOptions, CancellationToken, Cascade, DeleteOptions, DeletionOptions, Diff, DryRun, Engine, Error,
    ErrorKind, Event, Finding, FsckOptions, FsckReport, GroupKind, Health, Invalid, KeyChange, Listing, Member,
    MemberStatus, MigrateOptions, ObjectName, ObjectRef, ObjectResult, Outcome, ParseError, PruneLimit, Repair, Report,
    Secrets, Selector, SetRef, SetSummary, Sets, Severity, SkipPredicate, Status, Tooling, Validation, View, Wait,
    manifest::{Input, Origin, Problem, Walk},
};
use serde::Serialize;

macro_rules! implement {
    ([$($bounds:tt)+] $($type:ty),+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$type>();)+
        };
    };
}

implement!([Clone + Debug + Send + Sync + Unpin + 'static] ApplyOptions, CancellationToken, Engine, SkipPredicate);
implement!([Clone + Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static]
    Adopt, Cascade, DeleteOptions, DeletionOptions, Diff, DryRun, Error, ErrorKind, Event, Finding, FsckOptions,
    FsckReport, GroupKind, Health, Input, Invalid, KeyChange, Listing, Member, MemberStatus, MigrateOptions, ObjectName,
    ObjectRef, ObjectResult, Origin, Outcome, ParseError, Problem, PruneLimit, Repair, Report, Secrets, Selector, SetRef,
    SetSummary, Sets, Severity, Status, Tooling, Validation, View, Wait, Walk);
implement!([Copy]
    Adopt, Cascade, DeletionOptions, DryRun, ErrorKind, Invalid, Outcome, PruneLimit, Secrets, Severity, Validation,
    Wait, Walk);
implement!([Default]
    Adopt, ApplyOptions, Cascade, DeleteOptions, DeletionOptions, DryRun, FsckOptions, FsckReport, Input, Invalid,
    MigrateOptions, Report, Secrets, Tooling, Validation, Wait, Walk);
implement!([Eq]
    Adopt, Cascade, Diff, DryRun, ErrorKind, GroupKind, Health, Invalid, ObjectName, ObjectRef, Origin, Outcome,
    ParseError, Problem, PruneLimit, Secrets, Selector, SetRef, Severity, Tooling, Validation, Wait, Walk);
implement!([Ord] GroupKind, ObjectRef, Outcome, Severity);
implement!([Hash] GroupKind, ObjectRef, Outcome);
implement!([Display] GroupKind, ObjectName, ObjectRef, Origin, Outcome, Problem, PruneLimit, Selector, SetRef, Severity);
implement!([std::error::Error] Error, ParseError);
implement!([FromStr<Err = ParseError>] ObjectName, PruneLimit, Selector, SetRef);
implement!([Serialize]
    Cascade, Diff, DryRun, ErrorKind, Event, Finding, FsckReport, GroupKind, Health, KeyChange, Listing, MemberStatus,
    ObjectRef, ObjectResult, Origin, Outcome, Problem, Repair, Report, SetSummary, Severity, Status);
implement!([From<Outcome>] String);
implement!([for<'a> From<&'a ObjectRef>] SetRef);
implement!([IntoFuture<Output = Input, IntoFuture = std::future::Ready<Input>>] Input);
implement!([Into<tokio_util::sync::CancellationToken>] CancellationToken);
