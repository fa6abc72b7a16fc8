terraform {
  required_version = ">= 1.10"

  required_providers {
    external = {
      source = "hashicorp/external"
    }
    postgresql = {
      source = "cyrilgdn/postgresql"
    }
  }
}

# The tunnel lasts until Terraform exits. Applying a saved plan does not run the program, so it has no tunnel.
data "external" "tunnel" {
  program = ["ssm-tunnel", "terraform", "external"]

  query = {
    target      = var.target
    remote_host = var.database_host
    remote_port = 5432
  }
}

provider "postgresql" {
  host      = data.external.tunnel.result.local_host
  port      = data.external.tunnel.result.local_port
  username  = "postgres"
  password  = var.database_password
  sslmode   = var.sslmode
  superuser = false
}
