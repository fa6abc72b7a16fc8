terraform {
  required_providers {
    ssmtunnel = {
      source = "ssm-tunnel.local/local/ssmtunnel"
    }
  }
}

variable "target" {
  type = string
}

variable "remote_host" {
  type = string
}

variable "remote_port" {
  type = number
}

ephemeral "ssmtunnel_forward" "this" {
  target      = var.target
  remote_host = var.remote_host
  remote_port = var.remote_port
}

output "local_host" {
  value     = ephemeral.ssmtunnel_forward.this.local_host
  ephemeral = true
}

output "local_port" {
  value     = ephemeral.ssmtunnel_forward.this.local_port
  ephemeral = true
}
