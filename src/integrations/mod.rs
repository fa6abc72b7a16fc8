//! Other programs' ways in: Terraform, the AWS CLI's plugin, kubectl and ssh.

pub mod kubeconfig;
pub mod own_command;
pub mod plugin;
pub mod ssh;
pub mod terraform;
