//! Connecting ahead of a session, whose start is otherwise mostly a wait for one TCP and TLS handshake after another.

use super::Aws;
use crate::aws::net::{Purpose, is_loopback_url};

impl Aws {
    /// Starts to connect to Systems Manager and to its gateway, while credentials, the target and a ticket are got.
    ///
    /// Only the ticket names the gateway, so its host is a guess. A wrong one is never waited for, and is sent nothing.
    pub async fn connect_ahead_of_session(&self) {
        let api = self.connect_ahead_of_call().await;
        let last = self.inner.last_gateway.lock().clone();
        let beside_api = api.as_deref().and_then(gateway_beside);
        if let Some(gateway) = last.or(self.service_override("ssmmessages")).or(beside_api) {
            self.inner.network.connect_ahead(&gateway, Purpose::WebSocket);
        }
    }

    /// Starts to connect to Systems Manager, and returns its URL.
    pub async fn connect_ahead_of_call(&self) -> Option<String> {
        let url = self.inner.settings.endpoint_url.clone().or(self.endpoint("ssm").await.ok())?;
        self.inner.network.connect_ahead(&url, Purpose::Calls);
        Some(url)
    }

    /// Forgets the connections that earlier calls left open, since whatever broke a link may have broken them too.
    pub fn drop_kept_connections(&self) {
        self.inner.network.drop_kept_connections();
    }
}

/// The gateway that goes with an API's URL. An emulator is its own, and nothing can be told from a VPC endpoint's.
fn gateway_beside(api: &str) -> Option<String> {
    if let Some(rest) = api.strip_prefix("https://ssm")
        && (rest.starts_with('.') || rest.starts_with("-fips."))
    {
        return Some(format!("https://ssmmessages{rest}"));
    }
    if is_loopback_url(api) { Some(api.into()) } else { None }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_gateway_is_guessed_only_from_a_usual_host() {
        for (api, expected) in [
            ("https://ssm.eu-west-1.amazonaws.com", Some("https://ssmmessages.eu-west-1.amazonaws.com")),
            (
                "https://ssm-fips.us-east-1.amazonaws.com",
                Some("https://ssmmessages-fips.us-east-1.amazonaws.com"),
            ),
            ("https://vpce-0123.ssm.eu-west-1.vpce.amazonaws.com", None),
            ("https://ssm-gateway.example.com", None),
        ] {
            assert_eq!(super::gateway_beside(api).as_deref(), expected);
        }
    }
}
