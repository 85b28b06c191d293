//! URLs in messages.

/// `text`, without its user name, password and query if it is a URL. They often hold a token, so use this to name a
/// downloaded source in [`Input::add_reader`](crate::manifest::Input::add_reader).
pub fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split(['?', '#']).next().and_then(|url| url.split_once("://")) else {
        return text.into();
    };
    let host_end = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..host_end].rfind('@').map_or(0, |at| at + 1)..])
}
