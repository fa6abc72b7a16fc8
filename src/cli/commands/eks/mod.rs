//! `ssm-tunnel eks`

mod get_token;
mod update_kubeconfig;

pub use get_token::get_token;
pub use update_kubeconfig::update_kubeconfig;
