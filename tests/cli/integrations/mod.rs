//! Terraform, the AWS CLI's plugin, kubectl and ssh.

mod kubeconfig;
mod kubeconfig_files;
mod plugin;
mod plugin_install;
mod provider;
mod ssh_setup;
mod terraform;
