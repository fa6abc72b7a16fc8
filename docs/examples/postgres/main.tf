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

provider "ssmtunnel" {
  assume_role {
    role_arn = var.role_arn
  }
}

ephemeral "ssmtunnel_forward" "database" {
  target      = var.target
  remote_host = var.database_host
  remote_port = 5432
}

# Referring to the tunnel is what keeps it open for as long as this provider is in use.
provider "postgresql" {
  host      = ephemeral.ssmtunnel_forward.database.local_host
  port      = ephemeral.ssmtunnel_forward.database.local_port
  username  = "postgres"
  password  = var.database_password
  sslmode   = var.sslmode
  superuser = false
}
