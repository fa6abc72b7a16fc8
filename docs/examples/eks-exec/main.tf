terraform {
  required_providers {
    kubernetes = { source = "hashicorp/kubernetes" }
    ssmtunnel  = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}

locals {
  cluster_host = trimprefix(var.cluster_endpoint, "https://")
}

ephemeral "ssmtunnel_forward" "cluster" {
  target      = var.target
  remote_host = local.cluster_host
  remote_port = 443
}

provider "kubernetes" {
  host                   = "https://${ephemeral.ssmtunnel_forward.cluster.local_endpoint}"
  tls_server_name        = local.cluster_host
  cluster_ca_certificate = base64decode(var.cluster_certificate_authority)

  # This runs again when a token expires, so it suits applies that take over 14 minutes.
  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "ssm-tunnel"
    args        = ["eks", "get-token", "--cluster-name", var.cluster_name]
  }
}

resource "kubernetes_config_map_v1" "settings" {
  metadata {
    name = "app-settings"
  }

  data = {
    log_level = "info"
  }
}
