//! Makes a Kubernetes cluster match a set of manifests, deletions included, following the ApplySet specification.

mod health;

pub mod manifest;
