# A local-exec has the runner's credentials, not the AWS provider's. ssm-tunnel hands it the role's.
resource "terraform_data" "vpn_ingress" {
  triggers_replace = [var.vpn_endpoint_id, var.cidr]

  provisioner "local-exec" {
    command = <<-EOT
      ssm-tunnel exec --role-arn "$ROLE" --export-credentials -- \
        aws ec2 authorize-client-vpn-ingress \
          --client-vpn-endpoint-id "$ENDPOINT" --target-network-cidr "$CIDR" --authorize-all-groups
    EOT

    environment = {
      ROLE     = var.role_arn
      ENDPOINT = var.vpn_endpoint_id
      CIDR     = var.cidr
    }
  }
}
