terraform {
  required_providers {
    ssmtunnel = { source = "ssm-tunnel.local/local/ssmtunnel" }
  }
}

ephemeral "ssmtunnel_forward" "ssh" {
  target      = var.target
  remote_port = 22
}

# A resource of its own: on the instance itself, a tunnel to that instance's id would be a cycle.
resource "terraform_data" "setup" {
  triggers_replace = [var.target, var.commands]

  connection {
    host        = ephemeral.ssmtunnel_forward.ssh.local_host
    port        = ephemeral.ssmtunnel_forward.ssh.local_port
    user        = var.user
    private_key = var.private_key
    host_key    = var.host_key
  }

  provisioner "remote-exec" {
    inline = var.commands
  }
}
