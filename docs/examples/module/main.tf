terraform {
  required_version = ">= 1.10"

  required_providers {
    ssmtunnel = {
      source = "ssm-tunnel.local/local/ssmtunnel"
    }
    postgresql = {
      source = "cyrilgdn/postgresql"
    }
  }
}

module "tunnel" {
  source = "./tunnel"

  target      = var.target
  remote_host = var.database_host
  remote_port = 5432
}

provider "postgresql" {
  host      = module.tunnel.local_host
  port      = module.tunnel.local_port
  username  = "postgres"
  password  = var.database_password
  sslmode   = var.sslmode
  superuser = false
}
