from labhour_shared.web.launch import launch

launch("tools", "labhour_tools.app:create_app()")
