apiVersion: v2
name: hallmark
description: Dataset certification
version: 0.1.0
appVersion: 0.1.0
