routes:
  - name: laptops
    description: Repairs broken laptops, monitors, docks and batteries.
  - name: vpn
    description: Helps people connect to the company network from home or on the road.
  - name: email
    description: Manages mailboxes, aliases, distribution lists and spam filters.
  - name: office_network
    description: Runs the office's Wi-Fi, wired ports, switches and firewalls.
  - name: security
    description: Looks into phishing, malware and accounts that may have been taken over.
  - name: sign_in
    description: Runs single sign-on and resets multi-factor authentication.
  - name: licences
    description: Assigns and renews seats and keys for paid software.
  - name: purchasing
    description: Orders new computers, phones and accessories.
