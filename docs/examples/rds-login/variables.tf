variable "target" {
  description = "The managed node to go through."
  type        = string
}

variable "database_host" {
  description = "The database's own endpoint, which its certificate names."
  type        = string
}

variable "database_user" {
  description = "A user that logs in with IAM."
  type        = string
}
