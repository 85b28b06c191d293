//! Reading manifests exactly as kubectl does.
