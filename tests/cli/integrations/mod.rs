//! Terraform, the AWS CLI's plugin, kubectl and ssh.

pub mod kubeconfig;
pub mod kubeconfig_files;
pub mod plugin;
pub mod plugin_install;
pub mod provider;
pub mod ssh_setup;
pub mod terraform;
