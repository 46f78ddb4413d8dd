apiVersion: v2
name: guestbook
description: A web front and a small database, with a volume, a load balancer, an Ingress, an autoscaler and a policy
version: 1.0.0
