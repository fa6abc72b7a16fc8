variable "target" {
  description = "The instance to run the commands on."
  type        = string
}

variable "user" {
  description = "The account to log in to."
  type        = string
}

variable "private_key" {
  description = "That account's SSH key."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "host_key" {
  description = "The instance's public SSH key."
  type        = string
}

variable "commands" {
  description = "What to run."
  type        = list(string)
}
