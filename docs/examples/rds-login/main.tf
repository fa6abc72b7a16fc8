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

ephemeral "ssmtunnel_forward" "database" {
  target      = var.target
  remote_host = var.database_host
  remote_port = 5432
  rds_user    = var.database_user
  rds_login   = true
}

# The tunnel checks the database's certificate, and makes a token for each connection.
provider "postgresql" {
  host      = ephemeral.ssmtunnel_forward.database.local_host
  port      = ephemeral.ssmtunnel_forward.database.local_port
  username  = var.database_user
  password  = ephemeral.ssmtunnel_forward.database.password
  superuser = false
}
